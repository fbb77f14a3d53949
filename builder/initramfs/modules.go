package initramfs

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/early"
)

//go:embed drivers.txt
var driverList string

// Drivers returns the modules that every bootable kernel needs, built in or not,
// and those that are taken where a kernel has them.
func Drivers() (required, optional []string) {
	for line := range strings.Lines(driverList) {
		line, _, _ = strings.Cut(line, "#")
		for name := range strings.FieldsSeq(line) {
			if name, ok := strings.CutPrefix(name, "?"); ok {
				optional = append(optional, name)
			} else {
				required = append(required, name)
			}
		}
	}
	return required, optional
}

// kernelIndex is the text of depmod's files.
type kernelIndex struct {
	dep, alias, builtin string
}

// selection is the part of a kernel's modules that the initramfs carries.
type selection struct {
	files      []string
	dep, alias string
	// missing are required drivers that this kernel lacks.
	missing []string
}

func selectModules(index kernelIndex) (selection, error) {
	deps := early.ParseDeps(index.dep)
	builtin := map[string]bool{}
	for file := range strings.FieldsSeq(index.builtin) {
		builtin[early.ModuleName(file)] = true
	}
	var s selection
	required, optional := Drivers()
	chosen := map[string]bool{}
	for _, name := range slices.Concat(required, optional) {
		if len(deps[name]) == 0 && !builtin[name] && slices.Contains(required, name) {
			if slices.Contains(early.Filesystems(), name) {
				return s, fmt.Errorf("it has no %s driver, built in or as a module", name)
			}
			s.missing = append(s.missing, name)
		}
		for _, file := range deps[name] {
			chosen[early.ModuleName(file)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if len(deps[name]) == 0 {
			return s, fmt.Errorf("its modules.dep does not list %s", name)
		}
		s.files = append(s.files, deps[name][0])
		s.dep += deps[name][0] + ": " + strings.Join(deps[name][1:], " ") + "\n"
	}
	var aliases strings.Builder
	for line := range strings.Lines(index.alias) {
		if fields := strings.Fields(line); len(fields) == 3 && chosen[fields[2]] {
			aliases.WriteString(line)
		}
	}
	s.alias = aliases.String()
	return s, nil
}
