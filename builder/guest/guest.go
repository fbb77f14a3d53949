// Package guest examines the Go programs that go into an image.
package guest

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
)

// Program describes one program in an image.
type Program struct {
	// Path is where the node has it.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	// Go is the toolchain that built it; Modules lists its main module first.
	// Both are empty for a program that is not written in Go.
	Go      string   `json:"go,omitempty"`
	Modules []Module `json:"modules,omitempty"`
}

// Module is one Go module that was linked into a program.
type Module struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// Describe reads the Go build information of the file at source, if it has any.
func Describe(source, nodePath, sha256 string) Program {
	p := Program{Path: nodePath, SHA256: sha256}
	info, err := buildinfo.ReadFile(source)
	if err != nil {
		return p
	}
	p.Go = info.GoVersion
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		// A replacement by a folder would name a path on its builder's machine.
		if m.Replace != nil && !path.IsAbs(m.Replace.Path) && !strings.HasPrefix(m.Replace.Path, ".") {
			m = m.Replace
		}
		if m.Path != "" {
			p.Modules = append(p.Modules, Module{Path: m.Path, Version: m.Version})
		}
	}
	return p
}

// File is one of our own programs, on the host.
type File struct {
	Source string
	Program
}

// Find returns the program that the image will have at nodePath, after checking
// that it can run there. An empty dir means beside this executable. Programs
// for another architecture are in a folder of their own there, as go install leaves them.
func Find(dir, name, nodePath string, arch distro.Arch) (File, error) {
	if dir == "" {
		self, err := os.Executable()
		if err != nil {
			return File{}, fmt.Errorf("cannot find %s: %w", name, err)
		}
		dir = filepath.Dir(self)
	}
	where := "beside routerd-iso, as 'make install' or 'CGO_ENABLED=0 go install ./cmd/...' leaves it"
	if arch.Name != runtime.GOARCH {
		dir = filepath.Join(dir, "linux_"+arch.Name)
		where = fmt.Sprintf("in linux_%s beside routerd-iso, as 'make install' or 'GOARCH=%[1]s go install ./cmd/...' leaves it", arch.Name)
	}
	source := filepath.Join(dir, name)
	sum, err := digest.File(source)
	if err == nil {
		err = check(source, name, arch)
	}
	if err != nil {
		return File{}, fmt.Errorf("cannot use %s: %w; it must lie %s", name, err, where)
	}
	return File{Source: source, Program: Describe(source, nodePath, sum.SHA256)}, nil
}

func check(source, name string, arch distro.Arch) error {
	info, err := buildinfo.ReadFile(source)
	if err != nil || path.Base(info.Path) != name {
		return fmt.Errorf("%s is some other program", source)
	}
	f, err := elf.Open(source)
	if err != nil {
		return fmt.Errorf("%s is not a Linux program", source)
	}
	defer f.Close()
	if f.Machine != arch.Machine {
		return fmt.Errorf("%s was not built for %s", source, arch.Name)
	}
	if slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("%s is not statically linked", source)
	}
	for _, s := range info.Settings {
		if s.Key == arch.GoLevel && s.Value != arch.Baseline {
			return fmt.Errorf("%s was built with %s=%s, and older processors need %s", source, s.Key, s.Value, arch.Baseline)
		}
	}
	if self, ok := debug.ReadBuildInfo(); ok && self.Main.Path == info.Main.Path && isRelease(self.Main) && isRelease(info.Main) && self.Main.Version != info.Main.Version {
		return fmt.Errorf("%s is from %s, and routerd-iso from %s", source, info.Main.Version, self.Main.Version)
	}
	return nil
}

func isRelease(m debug.Module) bool { return m.Version != "" && m.Version != "(devel)" }
