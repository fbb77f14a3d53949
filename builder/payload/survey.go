package payload

import (
	"debug/elf"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/layer"
)

// survey describes a payload's files as they pass, and checks that they fit arch.
type survey struct {
	arch       distro.Arch
	info       Info
	hasRouterd bool
}

func (s *survey) add(f layer.File) error {
	s.hasRouterd = s.hasRouterd || f.Path == place(routerd) && !f.Dir
	switch {
	case strings.HasPrefix(f.Path, UnitDir):
		s.info.Units = append(s.info.Units, path.Base(f.Path))
	case f.SameAs != "":
		if i := slices.IndexFunc(s.info.Programs, func(p guest.Program) bool { return p.Path == "/"+f.SameAs }); i >= 0 {
			program := s.info.Programs[i]
			program.Path = "/" + f.Path
			s.info.Programs = append(s.info.Programs, program)
		}
	case f.Source == "":
	case f.Path == place("share/doc/VERSION"):
		s.info.Version = firstLine(f)
	case f.Path == place("share/doc/TARGET") && firstLine(f) != "linux-"+s.arch.Name:
		return s.otherArch("share/doc/TARGET", firstLine(f))
	case f.Mode&0o111 != 0:
		if machine, ok := elfMachine(f.Source); ok && machine != s.arch.Machine {
			return s.otherArch("the header of "+path.Base(f.Path), strings.ToLower(strings.TrimPrefix(machine.String(), "EM_")))
		}
		s.info.Programs = append(s.info.Programs, guest.Describe(f.Source, "/"+f.Path, f.SHA256))
	}
	return nil
}

func (s *survey) finish() error {
	if !s.hasRouterd {
		return fmt.Errorf("it has no %s; routerd's release archive is routerd-linux-%s.tar.gz", routerd, s.arch.Name)
	}
	slices.Sort(s.info.Units)
	slices.SortFunc(s.info.Programs, func(a, b guest.Program) int { return strings.Compare(a.Path, b.Path) })
	return nil
}

func (s *survey) otherArch(what, got string) error {
	return fmt.Errorf("it is for another architecture: %s says %s, and the image is linux-%s; use routerd-linux-%[3]s.tar.gz", what, got, s.arch.Name)
}

func firstLine(f layer.File) string {
	if f.Size > 4096 {
		return ""
	}
	data, _ := os.ReadFile(f.Source) // it was read whole when it joined the tree
	line, _, _ := strings.Cut(string(data), "\n")
	return strings.TrimSpace(line)
}

func elfMachine(path string) (elf.Machine, bool) {
	f, err := elf.Open(path)
	if err != nil {
		return 0, false
	}
	defer f.Close()
	return f.Machine, true
}
