package rootfs

import (
	"archive/tar"
	"maps"
	"path"
	"slices"
	"strings"
)

// group is a kind of file that a router does without, unless its spec keeps it.
type group struct {
	// dirs are relative to the root; modules, to a kernel's module tree.
	dirs, modules []string
	// program would only index the files that are gone.
	program string
}

var groups = map[string]group{
	"docs":     {dirs: []string{"usr/share/doc", "usr/share/man", "usr/share/info", "usr/share/lintian", "usr/share/doc-base", "usr/share/bug"}},
	"locales":  {dirs: []string{"usr/share/locale"}},
	"hwdb":     {dirs: []string{"usr/lib/udev/hwdb.d", "lib/udev/hwdb.d"}, program: "systemd-hwdb"},
	"sound":    {modules: []string{"sound", "drivers/soundwire"}},
	"graphics": {modules: []string{"drivers/gpu", "drivers/accel"}},
	"media":    {modules: []string{"drivers/media", "drivers/staging/media"}},
	"sensors":  {modules: []string{"drivers/iio", "drivers/comedi"}},
}

// Groups returns the names that Options.Keep takes.
func Groups() []string { return slices.Sorted(maps.Keys(groups)) }

// trimmer is the sum of the groups that an image leaves out.
type trimmer struct {
	dirs, modules, programs []string
}

func newTrimmer(keep []string) trimmer {
	var t trimmer
	for _, name := range Groups() {
		if g := groups[name]; !slices.Contains(keep, name) {
			t.dirs, t.modules = append(t.dirs, g.dirs...), append(t.modules, g.modules...)
			t.programs = append(t.programs, strings.Fields(g.program)...)
		}
	}
	return t
}

// keep reports whether a package's file goes into the root filesystem.
func (t trimmer) keep(name string, typeflag byte) bool {
	if isKernelImage(name) {
		return false // the medium has it
	}
	if _, module, ok := strings.Cut(name, "/kernel/"); ok && strings.HasPrefix(strings.TrimPrefix(name, "usr/"), "lib/modules/") {
		return !below(module, t.modules)
	}
	if !below(name, t.dirs) {
		return true
	}
	if strings.HasPrefix(name, "usr/share/doc/") {
		// Licences stay, and so do the links by which packages share them.
		return typeflag == tar.TypeDir || path.Base(name) == "copyright" || typeflag == tar.TypeSymlink && path.Dir(name) == "usr/share/doc"
	}
	// Maintainer scripts expect the folders, such as man1.
	return typeflag == tar.TypeDir && !strings.HasPrefix(name, "usr/share/locale/")
}

func isKernelImage(name string) bool { return strings.HasPrefix(name, "boot/vmlinuz-") }

func below(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rest, ok := strings.CutPrefix(name, dir)
		return ok && (rest == "" || rest[0] == '/')
	})
}
