//go:build linux

package early

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/verity"
)

// stackLayers mounts the new root. The layers' own mount points stay outside it,
// where systemd will not try to unmount them.
func stackLayers() error {
	const hint = "check the image with 'routerd-iso verify'"
	description, err := medium.Describe(os.DirFS(imageinfo.NodeMedium))
	if err != nil {
		return fmt.Errorf("cannot read the medium: %w; %s", err, hint)
	}
	var lower []string
	for _, layer := range description.Layers {
		dir := "/layers/" + layer.Name
		if err := mountLayer(layer, dir); err != nil {
			return fmt.Errorf("cannot mount the layer %s: %w; %s", path.Base(layer.File()), err, hint)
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

func mountLayer(layer medium.Layer, dir string) error {
	data, size, err := attachLoop(path.Join(imageinfo.NodeMedium, layer.File()))
	if err != nil {
		return err
	}
	defer data.Close()
	tree, _, err := attachLoop(path.Join(imageinfo.NodeMedium, layer.Tree()))
	if err != nil {
		return err
	}
	defer tree.Close()
	device, err := verity.Open(layer.Device(), data.Name(), tree.Name(), size, layer.Root)
	if err != nil {
		return err
	}
	// Ubuntu's kernel decompresses on one core unless asked; the others refuse the option.
	if mount(device, dir, "squashfs", unix.MS_RDONLY, "threads=multi") == nil {
		return nil
	}
	return mount(device, dir, "squashfs", unix.MS_RDONLY, "")
}

func attachLoop(file string) (loop *os.File, size int64, err error) {
	backing, err := os.Open(file)
	if err != nil {
		return nil, 0, err
	}
	defer backing.Close()
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, 0, err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, 0, err
	}
	if loop, err = os.Open(fmt.Sprintf("/dev/loop%d", number)); err != nil {
		return nil, 0, err
	}
	config := unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_READ_ONLY | unix.LO_FLAGS_AUTOCLEAR}}
	if size, err = backing.Seek(0, io.SeekEnd); err == nil {
		err = unix.IoctlLoopConfigure(int(loop.Fd()), &config)
	}
	if err != nil {
		return nil, 0, errors.Join(err, loop.Close())
	}
	return loop, size, nil
}
