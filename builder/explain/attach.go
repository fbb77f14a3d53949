package explain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// node is a machine put together from files.
type node struct {
	machine plan.Machine
	places  source.Places
	// image checks nothing unless one is attached.
	image    *imagecheck.Image
	problems diag.List
	// autologin is what the boot menu offers. Without an image, that is the ISO's default.
	autologin bool
	opened    []io.Closer
}

func (n *node) close() {
	n.image.Close()
	for _, opened := range n.opened {
		opened.Close()
	}
}

func (n *node) attach(ctx context.Context, opts Options) error {
	if err := n.attachSeed(opts.Seed); err != nil {
		return err
	}
	config, err := n.open(opts.ConfigDisk, plan.ConfigLabels...)
	if err != nil {
		return err
	}
	if config != nil {
		n.machine.ConfigDisks = []source.Volume{{Name: opts.ConfigDisk, Files: config.FS}}
	}
	state, err := n.open(opts.StateDisk, plan.StateLabel)
	if err != nil {
		return err
	}
	if state != nil {
		n.machine.State = state.FS
	}
	return n.attachImage(ctx, opts.Image, opts.CacheDir)
}

// open returns nil for a disk that a node would not use, and notes why.
func (n *node) open(path string, labels ...string) (*disk.Disk, error) {
	if path == "" {
		return nil, nil
	}
	d, err := disk.Open(path, labels...)
	if errors.Is(err, media.ErrTruncated) || errors.Is(err, media.ErrCorrupt) {
		n.problems = append(n.problems, source.Unreadable(path, "the filesystem", err))
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	n.opened = append(n.opened, d)
	if d.Type != "" && !d.HasLabel(labels...) {
		n.problems = append(n.problems, diag.Warningf(code.SeedLabelWrong, "a node would ignore %s, whose label is %q", path, d.Label).
			WithHint("label it %s", strings.Join(labels, " or ")))
		return nil, nil
	}
	return d, nil
}

func (n *node) attachSeed(path string) error {
	d, err := n.open(path, source.NoCloudLabel, source.ConfigDriveLabel)
	if bare := new(disk.NotDiskError); errors.As(err, &bare) {
		n.places.NoCloud = []source.Volume{{Name: path, Files: fstest.MapFS{"user-data": {Data: bare.Head}, "meta-data": {}}}}
		return nil
	} else if d == nil {
		return err
	}
	volumes := []source.Volume{{Name: path, Files: d.FS}}
	if _, err := fs.Stat(d.FS, "openstack/latest/meta_data.json"); d.HasLabel(source.ConfigDriveLabel) || d.Type == "" && err == nil {
		n.places.ConfigDrives = volumes
	} else {
		n.places.NoCloud = volumes
	}
	return nil
}

func (n *node) attachImage(ctx context.Context, path, cacheDir string) error {
	if path == "" {
		return nil
	}
	d, err := disk.Open(path, imageinfo.VolumeLabel)
	if err != nil {
		return err
	}
	n.opened = append(n.opened, d)
	info, err := source.ReadFile(d.FS, imageinfo.MediumInfo)
	if err != nil {
		return fmt.Errorf("cannot use %s: it is not an image made by routerd-iso build: %w", path, err)
	}
	if n.machine.Image, err = imageinfo.Parse(info); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	image, err := imagecheck.Read(ctx, path, d.FS, cacheDir)
	if err != nil {
		return err
	}
	menu, _ := source.ReadFile(d.FS, "boot/grub/grub.cfg") // Without it no console opens.
	n.autologin = bytes.Contains(menu, []byte(imageinfo.ConsoleArg+"="+imageinfo.ConsoleAutologin))
	n.image, n.machine.DefaultConfig = image, image.DefaultConfig
	n.problems = slices.Concat(n.problems, image.Problems, n.machine.ReadMedium(d.FS, &n.places))
	return nil
}
