package lock

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// Local is the Repository of a package that the spec gives as a file.
const Local = "local"

// Repository is a signed apt archive besides the distribution's.
type Repository struct {
	Name, URL string
	// Suite ends with a slash, and there are no Components, if the archive is a flat one.
	Suite      string
	Components []string
	// KeyFile has the keys that sign it, which count for no other archive.
	KeyFile string
}

// File is a .deb on this host.
type File struct {
	Path string
	digest.Sum
}

// elsewhere is what apt has been shown besides the distribution.
type elsewhere struct {
	// origins has the name of the repository for each entry of their indexes.
	origins map[Package]string
	local   []Package
}

// locate says where a package comes from. A file wins over an archive's package of its name and version.
func (e *elsewhere) locate(p Package) Package {
	if i := slices.IndexFunc(e.local, func(l Package) bool { return l.Name == p.Name }); i >= 0 {
		return e.local[i]
	}
	p.Repository = e.origins[p]
	return p
}

func (a *apt) write(name, content string) error {
	return os.WriteFile(filepath.Join(a.dir, name), []byte(content), 0o600)
}

func (a *apt) addRepository(ctx context.Context, r Repository) error {
	keys, err := os.ReadFile(r.KeyFile)
	if err != nil {
		return fmt.Errorf("cannot read the key of the repository %s: %w", r.Name, err)
	}
	keyName, list := "etc/"+r.Name+keyExtension(keys), "sources.list.d/"+r.Name+".list"
	line := fmt.Sprintf("deb [signed-by=/proc/self/cwd/%s] %s %s %s\n", keyName, r.URL, r.Suite, strings.Join(r.Components, " "))
	if err := cmp.Or(a.write(keyName, string(keys)), a.write("etc/"+list, line)); err != nil {
		return err
	}
	if err := a.update(ctx, list, "the repository "+r.Name+" at "+download.Redact(r.URL), "it is not signed with a key in "+r.KeyFile); err != nil {
		return err
	}
	indexes, err := a.run(ctx, "apt-get", "indextargets", "-o", "Dir::Etc::SourceList="+list, "-o", "Dir::Etc::SourceParts=/dev/null",
		"--format", "$(FILENAME)", "Identifier: Packages")
	if err != nil {
		return err
	}
	if indexes == "" {
		return fmt.Errorf("cannot use the repository %s: its suite %s has nothing for %s in %s", r.Name, r.Suite, a.target.Arch.Name, strings.Join(r.Components, ", "))
	}
	index, err := a.run(ctx, "/usr/lib/apt/apt-helper", append([]string{"cat-file"}, strings.Fields(indexes)...)...)
	if a.origins == nil {
		a.origins = map[Package]string{}
	}
	for _, stanza := range deb.Stanzas(index) {
		a.origins[fromStanza(stanza)] = r.Name
	}
	return err
}

// addFiles makes an archive of them, so that apt meets their dependencies.
func (a *apt) addFiles(ctx context.Context, files []File) error {
	if len(files) == 0 {
		return nil
	}
	var index strings.Builder
	for _, f := range files {
		control, err := proc.Output(proc.Command(ctx, "dpkg-deb", "--field", "--", f.Path))
		if err != nil {
			return fmt.Errorf("cannot read the package %s: %w", f.Path, err)
		}
		own := deb.Stanza(strings.TrimSpace(string(control)) + "\n")
		stanza := deb.Stanza(fmt.Sprintf("Filename: %s.deb\nSize: %d\nSHA256: %s\n", own.Field("Package"), f.Size, f.SHA256)) + own
		p := fromStanza(stanza)
		p.Repository = Local
		switch arch := a.target.Arch.Name; {
		case p.Arch != arch && p.Arch != "all":
			return fmt.Errorf("cannot use the package %s: it is for %s, and the image is %s", f.Path, p.Arch, arch)
		case slices.ContainsFunc(a.local, func(other Package) bool { return other.Name == p.Name }):
			return fmt.Errorf("cannot use the package %s: another file is %s too", f.Path, p.Name)
		}
		a.local = append(a.local, p)
		index.WriteString(string(stanza) + "\n")
	}
	const list = "sources.list.d/" + Local + ".list"
	if err := cmp.Or(a.write("Packages", index.String()), a.write("etc/"+list, "deb [trusted=yes] copy:///proc/self/cwd ./\n")); err != nil {
		return err
	}
	return a.update(ctx, list, "the .deb files", "")
}
