// Package grow has a mounted state filesystem take the room that its disk has.
package grow

import (
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/internal/partition"
)

const (
	// resizeFS is EXT4_IOC_RESIZE_FS.
	resizeFS = 0x40086610
	// worthwhile is more than ext4 leaves unused at the end of a device.
	worthwhile = 16 << 20
)

// ownNames are those of the state partition on an installed disk, and on a raw image.
var ownNames = []string{"routerd-state", "Appended3"}

// State grows the device, if it is the partition that came with the image, and then
// the filesystem, which is mounted at dir.
func State(device blockdev.Device, dir string) error {
	if device.OnBootDisk {
		if err := growPartition(device); err != nil {
			return err
		}
	}
	volume, err := os.Open(device.Path)
	if err != nil {
		return err
	}
	defer volume.Close()
	size, err := volume.Seek(0, io.SeekEnd)
	super := make([]byte, 1024)
	if _, unread := volume.ReadAt(super, 1024); err != nil || unread != nil {
		return cmp.Or(err, unread)
	}
	le := binary.LittleEndian
	shift := 10 + le.Uint32(super[0x18:])
	if has := int64(le.Uint32(super[0x150:]))<<32 | int64(le.Uint32(super[4:])); size < has<<shift+worthwhile {
		return nil
	}
	mounted, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer mounted.Close()
	blocks := uint64(size >> shift)
	return ioctl(mounted, resizeFS, unsafe.Pointer(&blocks))
}

func growPartition(device blockdev.Device) error {
	text, _ := os.ReadFile("/sys/class/block/" + filepath.Base(device.Path) + "/partition")
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	disk, err := os.OpenFile("/dev/"+device.Disk, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer disk.Close()
	if !slices.ContainsFunc(partition.List(disk), func(p partition.Part) bool { return p.Number == number && slices.Contains(ownNames, p.Name) }) {
		return nil
	}
	part, err := partition.Grow(disk, number)
	if err != nil {
		return err
	}
	resized := unix.BlkpgPartition{Start: part.Offset, Length: part.Size, Pno: int32(number)}
	return ioctl(disk, unix.BLKPG, unsafe.Pointer(&unix.BlkpgIoctlArg{
		Op: unix.BLKPG_RESIZE_PARTITION, Datalen: int32(unsafe.Sizeof(resized)), Data: (*byte)(unsafe.Pointer(&resized)),
	}))
}

func ioctl(f *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
