//go:build linux

package early

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const newRoot = "/newroot"

// kernelFilesystems are mounted first, and later moved into the new root.
var kernelFilesystems = []struct {
	dir, kind, options string
	flags              uintptr
}{
	{"/dev", "devtmpfs", "mode=755", unix.MS_NOSUID},
	{"/proc", "proc", "", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
	{"/sys", "sysfs", "", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
	{"/run", "tmpfs", "mode=755,size=20%", unix.MS_NOSUID | unix.MS_NODEV},
}

func mountKernelFilesystems() error {
	for _, m := range kernelFilesystems {
		if err := mount(m.kind, m.dir, m.kind, m.flags, m.options); err != nil {
			return err
		}
	}
	return nil
}

func mount(source, dir, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, dir, kind, flags, options); err != nil {
		return fmt.Errorf("cannot mount %s on %s: %w", source, dir, err)
	}
	return nil
}

func switchRoot() error {
	// Nothing else would give this memory back.
	_ = os.RemoveAll(ModuleDir)
	_ = os.Remove("/init")
	for _, m := range kernelFilesystems {
		if err := mount(m.dir, newRoot+m.dir, "", unix.MS_MOVE, ""); err != nil {
			return err
		}
	}
	if err := errors.Join(unix.Chdir(newRoot), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/")); err != nil {
		return fmt.Errorf("cannot switch to the new root: %w", err)
	}
	startPreload()
	makeStaticNodes()
	// Each unit costs a slow machine most of a second, and this would be one.
	_ = mount("tmpfs", "/run/lock", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=1777,size=5m")
	const systemd = "/sbin/init"
	return fmt.Errorf("cannot start %s: %w", systemd, unix.Exec(systemd, append([]string{systemd}, os.Args[1:]...), os.Environ()))
}
