package blockdev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const mountFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOATIME

// MountWritable mounts an ext4 device at dir.
func (d Device) MountWritable(dir string) error {
	return d.mount(dir, 0, "errors=remount-ro")
}

// mountUntouched does not even replay the journal, which is a write.
func (d Device) mountUntouched(dir string) error {
	err := d.mount(dir, unix.MS_RDONLY, "noload")
	if errors.Is(err, unix.EINVAL) {
		// ext2 has no journal, and some kernels refuse the option there.
		return d.mount(dir, unix.MS_RDONLY, "")
	}
	return err
}

func (d Device) mountReadOnly(dir string) (fs.FS, func(), error) {
	if err := d.mountUntouched(dir); err != nil {
		return nil, nil, err
	}
	unmount := func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }
	// An os.Root keeps the disk's symbolic links from reaching the node's own files.
	root, err := os.OpenRoot(dir)
	if err != nil {
		unmount()
		return nil, nil, err
	}
	return root.FS(), func() { root.Close(); unmount() }, nil
}

func (d Device) mount(dir string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(d.Path, dir, string(d.Type), mountFlags|flags, options); err != nil {
		return fmt.Errorf("cannot mount %s: %w", d.Path, err)
	}
	return nil
}
