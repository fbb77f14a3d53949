//go:build linux

package early

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

type alias struct{ pattern, module string }

// modules loads drivers from the initramfs.
type modules struct {
	deps    map[string][]string
	aliases []alias
	insert  func(file string) error
	loads   sync.Map // file -> func() error
	seen    map[string]bool
	// loaded names the drivers that a device asked for, in order.
	loaded []string
}

func openModules(dir fs.FS, insert func(file string) error) (*modules, error) {
	dep, err := fs.ReadFile(dir, "modules.dep")
	if err != nil {
		return nil, err
	}
	aliases, err := fs.ReadFile(dir, "modules.alias")
	if err != nil {
		return nil, err
	}
	m := &modules{deps: ParseDeps(string(dep)), insert: insert, seen: map[string]bool{}}
	for line := range strings.Lines(string(aliases)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			m.aliases = append(m.aliases, alias{pattern: fields[1], module: fields[2]})
		}
	}
	return m, nil
}

// load inserts modules after those that they need. One that the initramfs does
// not have is built into the kernel.
func (m *modules) load(names ...string) error {
	for _, name := range names {
		for _, file := range slices.Backward(m.deps[name]) {
			once, _ := m.loads.LoadOrStore(file, sync.OnceValue(func() error { return m.insert(file) }))
			if insert, ok := once.(func() error); ok {
				if err := insert(); err != nil {
					return fmt.Errorf("cannot load the driver %s: %w", ModuleName(file), err)
				}
			}
		}
	}
	return nil
}

// buses are those on which a disk, or its controller, can appear.
var buses = []string{"pci", "virtio", "scsi", "usb", "acpi", "vmbus", "xen", "platform", "mmc"}

// probe loads the drivers of devices that have appeared since it last ran.
func (m *modules) probe(sys fs.FS) {
	for _, bus := range buses {
		dir := "bus/" + bus + "/devices"
		devices, _ := fs.ReadDir(sys, dir) // most machines lack some bus
		for _, device := range devices {
			file := dir + "/" + device.Name() + "/modalias"
			if m.seen[file] {
				continue
			}
			m.seen[file] = true
			if modalias, err := fs.ReadFile(sys, file); err == nil {
				m.loadFor(strings.TrimSpace(string(modalias)))
			}
		}
	}
}

func (m *modules) loadFor(modalias string) {
	for _, a := range m.aliases {
		if !matches(a.pattern, modalias) || slices.Contains(m.loaded, a.module) {
			continue
		}
		m.loaded = append(m.loaded, a.module)
		if err := m.load(a.module); err != nil && !errors.Is(err, unix.ENODEV) {
			sayf("%v", err)
		}
	}
}

func matches(pattern, modalias string) bool {
	// path.Match reads a pattern to its end even after a mismatch, which adds up
	// over thousands of aliases on an emulated processor.
	for i := 0; i < len(pattern) && !strings.ContainsRune("*?[", rune(pattern[i])); i++ {
		if i == len(modalias) || pattern[i] != modalias[i] {
			return false
		}
	}
	ok, _ := path.Match(pattern, modalias)
	return ok
}

func insertModule(file string) error {
	f, err := os.Open(ModuleDir + "/" + file)
	if err != nil {
		return err
	}
	defer f.Close()
	flags := 0
	if !strings.HasSuffix(file, ".ko") {
		flags = unix.MODULE_INIT_COMPRESSED_FILE
	}
	if err := unix.FinitModule(int(f.Fd()), "", flags); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}
