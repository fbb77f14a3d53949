package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/partition"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// Target is a disk that has been found fit to install on. Nothing has been written to it yet.
type Target struct {
	// Path is the device node, and Holds says what installing will do to what is on it.
	Path, Holds string
	Size        int64

	disk   *os.File
	layout slots.Layout
	// keep says that the disk is an installed one, whose partitions and state stay.
	keep bool
	from source
}

// Open checks that the image which this machine runs can be installed on a disk.
func Open(path string, erase bool) (*Target, error) {
	t := new(Target)
	if err := t.open(path, erase); err != nil {
		t.Close()
		return nil, fmt.Errorf("cannot install on %s: %w", path, err)
	}
	return t, nil
}

// Close lets go of the disk.
func (t *Target) Close() { _ = t.disk.Close() }

func (t *Target) open(path string, erase bool) (err error) {
	if t.Path, err = wholeDisk(path); err != nil {
		return err
	}
	if t.disk, err = os.OpenFile(t.Path, os.O_RDWR, 0); err != nil {
		return errors.Unwrap(err)
	}
	// The lock also keeps udev from reading the table again meanwhile.
	if err := unix.Flock(int(t.disk.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	if sector, _ := unix.IoctlGetInt(int(t.disk.Fd()), unix.BLKSSZGET); sector != partition.Sector {
		return fmt.Errorf("its sectors have %d bytes, and only disks with %d can be installed on", sector, partition.Sector)
	}
	if t.Size, err = t.disk.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if t.from, err = findSource(); err != nil {
		return err
	}
	if layout, installed := slots.Read(t.disk); installed && !erase {
		t.layout, t.keep, t.Holds = layout, true, "an installed image, whose state is kept"
		// This very node may have taken up that state.
		return cmp.Or(inUse(t.partition(layout.ESP), t.partition(layout.A), t.partition(layout.B)), layout.Fits(t.from.size))
	}
	if err := inUse(t.Path); err != nil {
		return err
	}
	if t.layout, err = slots.Plan(t.Size, t.from.size); err != nil {
		return err
	}
	switch holds, err := content(t.disk, t.Size); {
	case holds == "":
		t.Holds = "nothing"
		return err
	case !erase:
		return fmt.Errorf("it holds %s; pass --erase to destroy that", holds)
	default:
		t.Holds = holds + ", which will be erased"
		return nil
	}
}

func wholeDisk(path string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return "", err
	} else if stat.Mode&unix.S_IFMT != unix.S_IFBLK {
		return "", errors.New("it is not a disk; lsblk lists them")
	}
	dir, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)))
	if _, whole := os.Stat(dir + "/partition"); err == nil && whole == nil {
		err = fmt.Errorf("it is a partition; name the whole disk, /dev/%s", filepath.Base(filepath.Dir(dir)))
	}
	return "/dev/" + filepath.Base(dir), err
}

// partition returns a partition's device node, by the kernel's rule.
func (t *Target) partition(p partition.Part) string {
	if last := t.Path[len(t.Path)-1]; last >= '0' && last <= '9' {
		return fmt.Sprint(t.Path, "p", p.Number)
	}
	return fmt.Sprint(t.Path, p.Number)
}

// inUse asks the kernel, which knows of mounts, swap and RAID alike.
func inUse(devices ...string) error {
	for _, device := range devices {
		f, err := os.OpenFile(device, os.O_RDONLY|unix.O_EXCL, 0)
		if errors.Is(err, unix.EBUSY) {
			return errors.New("it is in use, as the boot medium, the state disk or by a mount")
		} else if err != nil {
			return err
		}
		f.Close()
	}
	return nil
}

// content describes what a disk holds, or returns "" if both of its ends are blank. Every
// partition table, filesystem and RAID format has a mark in one of them.
func content(disk *os.File, size int64) (string, error) {
	if parts := partition.List(disk); len(parts) > 0 {
		return fmt.Sprintf("%d partitions", len(parts)), nil
	}
	if volume, err := media.Probe(disk); err == nil {
		return fmt.Sprintf("a filesystem (%s, labelled %q)", volume.Type, volume.Label), nil
	}
	end := make([]byte, 1<<20)
	for _, offset := range []int64{0, size - int64(len(end))} {
		if _, err := disk.ReadAt(end, offset); err != nil {
			return "", err
		}
		if bytes.Count(end, []byte{0}) != len(end) {
			return "data of an unknown kind", nil
		}
	}
	return "", nil
}
