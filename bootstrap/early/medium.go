//go:build linux

package early

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// These stay outside the new root, where systemd will not try to unmount them.
const (
	stickDir = "/layers/stick"
	ramDir   = "/layers/ram"
)

// stickMounts says how to mount each filesystem that a medium may lie on. The kernel
// cannot ask for a driver here, so those for file names and checksums are listed too.
var stickMounts = map[media.Type]struct {
	drivers []string
	options string
}{
	// The medium may hold a node's secrets.
	media.FAT:   {[]string{"vfat", "nls_cp437", "nls_ascii", "nls_iso8859_1", "nls_utf8"}, "utf8,fmask=0177,dmask=0022"},
	media.ExFAT: {[]string{"exfat", "nls_utf8"}, "fmask=0177,dmask=0022"},
	media.Ext4:  {[]string{"crc32c_generic", "ext4"}, ""},
}

// mountMedium puts the medium's files at imageinfo.NodeMedium, and records from where.
func mountMedium(place medium.Place, m *modules, args []string) error {
	place.Released = slices.Contains(args, ToRAMArg)
	iso := place.Path
	if place.Kind == medium.Disc {
		iso = "/dev/" + place.Device
	} else if stick, ok := stickMounts[place.Type]; ok {
		if err := cmp.Or(m.load(stick.drivers...), mount("/dev/"+place.Device, stickDir, string(place.Type), unix.MS_RDONLY, stick.options)); err != nil {
			return err
		}
		iso = path.Join(stickDir, place.Path)
	}
	// A stick gets pulled, or wears out.
	sysfs, _ := os.Readlink("/sys/class/block/" + place.Device)
	place.USB = strings.Contains(sysfs, "/usb")
	size := sizeOf(place, iso)
	place.InRAM = place.Kind == medium.Netboot || place.Released || place.USB && argValue(args, ToRAMArg) != "0" && size <= memory()/3
	var err error
	switch {
	case place.Kind != medium.Copy:
		place.ISO, err = mountISO(iso, size, place.InRAM && place.Kind != medium.Netboot)
	case place.InRAM:
		err = noRoom(copyFiles(iso))
	default:
		err = mount(stickDir, imageinfo.NodeMedium, "", unix.MS_MOVE, "")
	}
	if err != nil {
		return err
	}
	if place.InRAM {
		_ = unix.Unmount(stickDir, 0) // There may be none.
	}
	data, err := json.Marshal(place)
	return cmp.Or(err, os.WriteFile(medium.PlaceFile, data, 0o644))
}

// mountISO returns the device that it has mounted.
func mountISO(iso string, size int64, toRAM bool) (string, error) {
	if toRAM {
		inRAM := ramDir + "/medium.iso"
		if err := noRoom(cmp.Or(mountRAM(ramDir), copyStart(inRAM, iso, size))); err != nil {
			return "", err
		}
		iso = inRAM
	}
	if !strings.HasPrefix(iso, "/dev/") {
		loop, _, err := attachLoop(iso)
		if err != nil {
			return "", err
		}
		defer loop.Close()
		iso = loop.Name()
	}
	return iso, mount(iso, imageinfo.NodeMedium, string(media.ISO9660), unix.MS_RDONLY, "")
}

func noRoom(err error) error {
	if err != nil {
		return fmt.Errorf("cannot copy the medium into RAM: %w; give the machine more memory, or boot with %s=0", err, ToRAMArg)
	}
	return nil
}

func mountRAM(dir string) error {
	return mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=80%")
}

func memory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only on a bad address.
	return int64(info.Totalram) * int64(info.Unit)
}

func sizeOf(place medium.Place, at string) (size int64) {
	if place.Kind == medium.Copy {
		size, _ = medium.FilesSize(os.DirFS(at))
	} else if f, err := os.Open(at); err == nil {
		defer f.Close()
		size, _ = medium.ISOSize(f)
	}
	return size
}

func copyStart(to, from string, size int64) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o400)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, io.LimitReader(in, size), make([]byte, 1<<20))
	return cmp.Or(err, out.Close())
}

func copyFiles(from string) error {
	if err := mountRAM(imageinfo.NodeMedium); err != nil {
		return err
	}
	return medium.CopyFiles(imageinfo.NodeMedium, os.DirFS(from))
}
