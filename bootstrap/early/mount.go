package early

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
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

func mountMedium(device string, toRAM bool) error {
	dir := imageinfo.NodeMedium
	if toRAM {
		dir = "/medium"
	}
	if err := mount("/dev/"+device, dir, "iso9660", unix.MS_RDONLY, ""); err != nil {
		return err
	}
	if toRAM {
		if err := copyToRAM(dir); err != nil {
			return fmt.Errorf("cannot copy the medium into RAM: %w; give the machine more memory, or boot without %s", err, ToRAMArg)
		}
	}
	return os.WriteFile(path.Dir(imageinfo.NodeMedium)+"/device", []byte(device+"\n"), 0o644)
}

func copyToRAM(medium string) error {
	if err := mount("tmpfs", imageinfo.NodeMedium, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=80%"); err != nil {
		return err
	}
	dir := imageinfo.NodeMedium + "/" + imageinfo.MediumDir
	if err := os.CopyFS(dir, os.DirFS(medium+"/"+imageinfo.MediumDir)); err != nil {
		return err
	}
	// The slot may hold a node's secrets, and CopyFS does not keep modes.
	if err := os.Chmod(imageinfo.NodeMedium+"/"+imageinfo.MediumSlot, 0o400); err != nil {
		return err
	}
	return unix.Unmount(medium, 0)
}

// stackLayers mounts the new root. The layers' own mount points stay outside it,
// where systemd will not try to unmount them.
func stackLayers() error {
	var lower []string
	for _, name := range Layers() {
		dir := "/layers/" + strings.TrimSuffix(name, ".squashfs")
		err := mountSquash(imageinfo.NodeMedium+"/"+imageinfo.MediumDir+"/"+name, dir)
		if errors.Is(err, fs.ErrNotExist) && name == Layers()[1] {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot mount the layer %s: %w; check the image with 'routerd-iso verify'", name, err)
		}
		lower = slices.Insert(lower, 0, dir)
	}
	if err := mount("tmpfs", "/layers/rw", "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir("/layers/rw/upper", 0o755), os.Mkdir("/layers/rw/work", 0o755)); err != nil {
		return err
	}
	return mount("overlay", newRoot, "overlay", unix.MS_NOATIME, "lowerdir="+strings.Join(lower, ":")+",upperdir=/layers/rw/upper,workdir=/layers/rw/work")
}

func mountSquash(file, dir string) error {
	loop, err := attachLoop(file)
	if err != nil {
		return err
	}
	defer loop.Close()
	// Ubuntu's kernel decompresses on one core unless asked; the others refuse the option.
	if mount(loop.Name(), dir, "squashfs", unix.MS_RDONLY, "threads=multi") == nil {
		return nil
	}
	return mount(loop.Name(), dir, "squashfs", unix.MS_RDONLY, "")
}

func attachLoop(file string) (*os.File, error) {
	backing, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer backing.Close()
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, err
	}
	loop, err := os.Open(fmt.Sprintf("/dev/loop%d", number))
	if err != nil {
		return nil, err
	}
	config := unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_READ_ONLY | unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(loop.Fd()), &config); err != nil {
		return nil, errors.Join(err, loop.Close())
	}
	return loop, nil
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
	const systemd = "/sbin/init"
	return fmt.Errorf("cannot start %s: %w", systemd, unix.Exec(systemd, append([]string{systemd}, os.Args[1:]...), os.Environ()))
}
