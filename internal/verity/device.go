//go:build linux

package verity

import (
	"cmp"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const controlDevice = "/dev/mapper/control"

// request is the argument of a device-mapper call with one target.
type request struct {
	unix.DmIoctl
	target unix.DmTargetSpec
	text   [512]byte
}

// Open returns a new read-only device that has the size bytes of the device data,
// and on which reading a block fails unless it matches the tree on the device hashes.
func Open(name, data, hashes string, size int64, root string) (device string, err error) {
	var created, load, resume request
	load.Target_count, load.Flags, load.target.Length = 1, unix.DM_READONLY_FLAG, uint64(size/512)
	copy(load.target.Target_type[:], "verity")
	copy(load.text[:len(load.text)-1], fmt.Sprintf("1 %s %s %d %d %d 1 sha256 %s -", data, hashes, Block, Block, size/Block, root))
	if err := cmp.Or(created.send(unix.DM_DEV_CREATE, name), load.send(unix.DM_TABLE_LOAD, name), resume.send(unix.DM_DEV_SUSPEND, name)); err != nil {
		return "", fmt.Errorf("cannot set up dm-verity: %w", err)
	}
	return fmt.Sprintf("/dev/dm-%d", unix.Minor(created.Dev)), nil
}

// Damaged reports whether a block of the device with that name has failed its check since Open.
func Damaged(name string) bool {
	var status request
	return status.send(unix.DM_TABLE_STATUS, name) == nil && status.Target_count == 1 && status.text[0] == 'C'
}

func (r *request) send(command uintptr, name string) error {
	control, err := os.OpenFile(controlDevice, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer control.Close()
	r.Version, r.Data_size, r.Data_start = [3]uint32{unix.DM_VERSION_MAJOR}, uint32(unsafe.Sizeof(*r)), unix.SizeofDmIoctl
	copy(r.Name[:len(r.Name)-1], name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), command, uintptr(unsafe.Pointer(r))); errno != 0 {
		return errno
	}
	return nil
}
