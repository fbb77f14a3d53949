package imagecheck

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
)

// root is what a node's root filesystem holds when it boots. Paths have no leading slash.
type root struct {
	Distro, Suite, Arch string
	Links               layer.Index
	Files               map[string]file
	// Packages are dpkg's, which is whom routerd asks.
	Packages map[string]bool
}

type file struct {
	Executable bool `json:"x,omitempty"`
	layer      string
}

func newRoot(m manifest.Manifest) *root {
	return &root{Distro: m.Distro, Suite: m.Suite, Arch: m.Arch, Links: layer.Index{}, Files: map[string]file{}, Packages: map[string]bool{}}
}

const listedRoot = "root"

// addLayer lays the listing of `unsquashfs -lln` over what is there.
func (r *root) addLayer(name, listing string) {
	entry := regexp.MustCompile(`(?m)^(.)..(.).*? \d\d:\d\d ` + listedRoot + `/(.*)$`)
	for _, m := range entry.FindAllStringSubmatch(listing, -1) {
		kind, executable, at, target := m[1], m[2] == "x" || m[2] == "s", m[3], ""
		if kind == "l" {
			at, target, _ = strings.Cut(at, " -> ")
		}
		delete(r.Links, at)
		delete(r.Files, at)
		switch kind {
		case "l":
			r.Links[at] = layer.Node{Link: target}
		case "-":
			r.Files[at] = file{Executable: executable, layer: name}
		}
	}
}

func (r *root) addPackages(status string) {
	for _, stanza := range deb.Stanzas(status) {
		if strings.HasSuffix(stanza.Field("Status"), " installed") {
			r.Packages[stanza.Field("Package")] = true
		}
	}
}

// find follows symbolic links.
func (r *root) find(name string) (file, bool) {
	resolved, _ := r.Links.Resolve(name) // A loop leads to no file.
	f, found := r.Files[resolved]
	return f, found
}

// programPaths returns where systemd's PATH would find a program.
func programPaths(program string) (paths []string) {
	if strings.Contains(program, "/") {
		return []string{path.Join("/", program)}
	}
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
		paths = append(paths, path.Join(dir, program))
	}
	return paths
}

func (r *root) hasUnit(name string) bool {
	return slices.ContainsFunc([]string{"/etc", "/usr/lib", "/lib"}, func(top string) bool {
		_, found := r.find(top + "/systemd/system/" + name)
		return found
	})
}
