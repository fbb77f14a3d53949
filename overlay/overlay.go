// Package overlay assembles the top layer: our files and units, the image's
// settings, and then the user's own files.
package overlay

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/units"
)

// BootstrapPath is where a node has routerd-bootstrap.
const BootstrapPath = "/usr/local/sbin/routerd-bootstrap"

const (
	systemdDir = "etc/systemd/"
	unitDir    = systemdDir + "system/"
	routerd    = "routerd.service"
)

var (
	//go:embed all:files all:with
	files embed.FS
	//go:embed masked.txt
	masked string
	//go:embed medium-mount.conf
	mediumMount []byte
)

// Options describes the top layer.
type Options struct {
	// Base and Payload describe the layers below. Payload is nil if there is none.
	Base, Payload layer.Index
	// PayloadUnits are the units that the payload brings.
	PayloadUnits []string
	// Bootstrap is routerd-bootstrap, on the host.
	Bootstrap string
	// Info is the encoded imageinfo.Info, and Release its release.
	Info          []byte
	Release       string
	DefaultConfig []byte
	Target        distro.Target
	// Mirrors are for the node's apt. Empty ones leave it without sources.
	Mirrors distro.Mirrors
	// Features are the words of the spec's `features`.
	Features []string
	// Dirs are the user's folders. A later one wins.
	Dirs []string
	// FixedModes keeps only the owner's executable bit of their files, as git does.
	FixedModes bool
	// PrivatePaths are those of their files and folders that only root may read.
	PrivatePaths []string
}

// assembler keeps the first error, so that the steps read as a list.
type assembler struct {
	Options
	tree *layer.Tree
	err  error
}

// Tree returns the top layer.
func Tree(o Options) (*layer.Tree, error) {
	a := &assembler{Options: o, tree: layer.NewTree(o.Base)}
	a.restoreDirs()
	a.addEmbedded(files, "files", "", a.file)
	a.addEmbedded(units.FS, ".", systemdDir, a.unit)
	a.addForRouterd()
	a.keepMediumMounted()
	a.hurry()
	a.addSettings()
	a.add(layer.File{Path: BootstrapPath, Mode: 0o755, Source: o.Bootstrap})
	if a.err != nil {
		return nil, fmt.Errorf("cannot assemble the overlay: %w", a.err)
	}
	for _, name := range o.PrivatePaths {
		if !o.userHas(name) {
			return nil, fmt.Errorf("cannot make %q private: no overlay has it; correct overlay_private", name)
		}
	}
	for _, dir := range o.Dirs {
		if err := a.addDir(dir); err != nil {
			return nil, fmt.Errorf("cannot use the overlay %s: %w", dir, err)
		}
	}
	a.addMasks()
	return a.tree, a.err
}

func (a *assembler) add(f layer.File) {
	if a.err == nil {
		a.err = a.tree.Add(f)
	}
}

func (a *assembler) file(name string, data []byte) {
	a.add(layer.File{Path: name, Mode: 0o644, Data: data})
}

// restoreDirs repeats the payload's folders with the base's owner and mode. The
// payload is built without knowing the base, so that neither waits for the other.
func (a *assembler) restoreDirs() {
	for name, node := range a.Payload {
		if node.Link != "" {
			continue
		}
		if a.Base[name].Link != "" && a.err == nil {
			a.err = fmt.Errorf("the payload's folder /%s would hide a symbolic link of the distribution", name)
		}
		a.add(layer.File{Path: name, Dir: true, Mode: node.Mode})
	}
}

func (a *assembler) addEmbedded(fsys fs.FS, root, into string, add func(name string, data []byte)) {
	err := fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		add(into+strings.TrimPrefix(name, root+"/"), data)
		return err
	})
	if a.err == nil {
		a.err = err
	}
}

// unit adds one of our systemd files, and enables it if it asks to be.
func (a *assembler) unit(name string, data []byte) {
	rest := strings.TrimPrefix(name, unitDir)
	if strings.HasPrefix(rest, routerd) && a.Payload == nil || slices.Contains(a.PayloadUnits, rest) {
		return
	}
	a.file(name, data)
	for line := range strings.Lines(string(data)) {
		if targets, ok := strings.CutPrefix(line, "WantedBy="); ok && !strings.Contains(rest, "@.") {
			for target := range strings.FieldsSeq(targets) {
				a.enable(rest, target)
			}
		}
	}
}

func (a *assembler) enable(unit, target string) {
	a.add(layer.File{Path: unitDir + target + ".wants/" + unit, Link: "/" + unitDir + unit})
}

// addMasks comes after the user's files, which can make a mask unwanted.
func (a *assembler) addMasks() {
	for line := range strings.Lines(masked) {
		name, unless, _ := strings.Cut(strings.TrimSpace(line), " unless ")
		if name != "" && name[0] != '#' && !a.tree.Has(systemdDir+name) && !slices.ContainsFunc(strings.Fields(unless), a.userHas) {
			a.add(layer.File{Path: systemdDir + name, Link: "/dev/null"})
		}
	}
}

func (a *assembler) keepMediumMounted() {
	mountUnit := strings.NewReplacer("-", `\x2d`, "/", "-").Replace(imageinfo.NodeMedium[1:]) + ".mount"
	a.dropIn(mountUnit, mediumMount)
}

func (a *assembler) addSettings() {
	a.file(imageinfo.NodeInfo, a.Info)
	a.file("etc/routerd-live-version", []byte(a.Release+"\n"))
	if a.DefaultConfig != nil {
		a.add(layer.File{Path: imageinfo.NodeDefaultConfig, Mode: 0o600, Data: a.DefaultConfig})
	}
	// systemd moves a clock that is behind this file's time forward to it.
	a.file("usr/lib/clock-epoch", nil)
	if a.Mirrors.Main != "" {
		var sources []string
		for _, pocket := range a.Target.Pockets(a.Mirrors) {
			sources = append(sources, fmt.Sprintf("Types: deb\nURIs: %s\nSuites: %s\nComponents: %s\nSigned-By: %s\n",
				pocket.URL, pocket.Suite, strings.Join(a.Target.Components, " "), a.Target.KeyringPath))
		}
		a.file("etc/apt/sources.list.d/"+a.Target.Distro+".sources", []byte(strings.Join(sources, "\n")))
	}
}
