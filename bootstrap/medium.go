package bootstrap

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/verity"
)

// bootMedium watches what the node runs from.
type bootMedium struct {
	host   *Host
	place  medium.Place
	layers []medium.Layer
	// dir is the device's folder in sysfs, or "" if the node can do without it.
	dir string
}

func findMedium(host *Host) bootMedium {
	description, _ := medium.Describe(os.DirFS(host.path(imageinfo.NodeMedium))) // routerd-init has read it.
	m := bootMedium{host: host, place: medium.ReadPlace(host.Root), layers: description.Layers}
	if m.place.Device != "" && !m.place.Released {
		m.dir, _ = filepath.EvalSymlinks(host.path("/sys/class/block/" + m.place.Device))
	}
	if m.place.USB && !m.place.InRAM {
		stayInMemory()
	}
	return m
}

// stayInMemory keeps this program able to report that its own medium is gone.
func stayInMemory() {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer self.Close()
	size, _ := self.Seek(0, io.SeekEnd)
	_, _ = unix.Mmap(int(self.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_LOCKED) // Without it the node is no worse off.
}

func (m *bootMedium) condition(id string) (problems diag.List) {
	switch {
	case m.dir == "" || m.present() || m.place.InRAM && m.isBack(id):
	case m.place.InRAM:
		problems = append(problems, diag.Errorf(code.MediumLost, "the boot medium %s is gone; the node runs on from RAM, and cannot boot again", m.place.Device).
			WithHint("attach it again"))
	default:
		problems = append(problems, diag.Errorf(code.MediumLost, "the boot medium %s is gone, so programs that are not in memory cannot run", m.place.Device).
			WithHint("attach it again, and reboot"))
	}
	for _, layer := range m.layers {
		if verity.Damaged(layer.Device()) {
			problems = append(problems, diag.Errorf(code.MediumDamaged, "%s is damaged on the boot medium, so some of its files cannot be read", layer.File()).
				WithHint("write the image again, or upgrade to it, and reboot"))
		}
	}
	return problems
}

// present asks the kernel, as a read would keep a drive spinning.
func (m *bootMedium) present() bool {
	size, err := os.ReadFile(filepath.Join(m.dir, "size"))
	return err == nil && strings.TrimSpace(string(size)) != "0"
}

// isBack looks for a stick that has been plugged in again, maybe under another name.
func (m *bootMedium) isBack(id string) bool {
	links, _ := filepath.Glob(m.host.path("/sys/class/block/sd*"))
	return slices.ContainsFunc(links, func(link string) bool {
		dir, _ := filepath.EvalSymlinks(link)
		if !strings.Contains(dir, "/usb") {
			return false
		}
		device, err := os.Open(m.host.path("/dev/" + filepath.Base(link)))
		if err != nil {
			return false
		}
		defer device.Close()
		place, _, _ := medium.Look(device, id)
		if place.Kind != "" {
			m.dir = dir
		}
		return place.Kind != ""
	})
}
