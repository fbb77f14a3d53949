// Package blockdev finds a node's disks and opens their filesystems.
package blockdev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// probeLimit gives up on a drive that does not answer.
const probeLimit = 20 * time.Second

// Device is a disk or a partition.
type Device struct {
	// Path is the device node.
	Path string
	// Disk is the kernel's name for the whole disk.
	Disk string
	// OnBootDisk says that the image was started from that disk.
	OnBootDisk bool
	media.Volume
	// Err says why Volume is unknown.
	Err error
}

// String describes the device for the log.
func (d Device) String() string {
	if d.Err != nil {
		return fmt.Sprintf("%s: %v", d.Path, d.Err)
	}
	return fmt.Sprintf("%s: %s, label %q", d.Path, d.Type, d.Label)
}

// Faulty reports whether the device failed to be read, as opposed to being empty or foreign.
func (d Device) Faulty() bool {
	return errors.Is(d.Err, unix.EIO) || errors.Is(d.Err, errSilent)
}

var errSilent = errors.New("it does not answer")

// List probes every block device of the machine at root, in name order.
func List(ctx context.Context, root string) []Device {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	boot := bootDisk(root)
	var probes []func() Device
	for _, entry := range glob(os.DirFS(root), "sys/class/block/*") {
		name := path.Base(entry)
		if isVirtual(name) || attribute(os.DirFS(root), entry+"/size") == "0" {
			continue
		}
		disk := diskOf(filepath.Join(root, entry))
		probes = append(probes, startProbe(ctx, Device{Path: filepath.Join(root, "dev", name), Disk: disk, OnBootDisk: disk == boot}))
	}
	var devices []Device
	for _, result := range probes {
		device := result()
		// A hybrid ISO shows one filesystem both as the disk and as a partition.
		if device.Err != nil || !slices.ContainsFunc(devices, device.sameVolume) {
			devices = append(devices, device)
		}
	}
	return devices
}

func (d Device) sameVolume(other Device) bool {
	return d.Disk == other.Disk && d.Type == media.ISO9660 && other.Type == d.Type && d.Label == other.Label
}

func isVirtual(name string) bool {
	return slices.ContainsFunc([]string{"loop", "ram", "zram", "fd", "nbd", "dm-"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// startProbe reads the device in the background, and returns what awaits the result.
func startProbe(ctx context.Context, d Device) func() Device {
	done := make(chan Device, 1)
	go func(d Device) {
		file, err := open(d.Path)
		if err == nil {
			defer file.Close()
			d.Volume, err = media.Probe(file)
		}
		d.Err = err
		done <- d
	}(d)
	return func() Device {
		select {
		case probed := <-done:
			return probed
		case <-ctx.Done():
		}
		if len(done) > 0 {
			return <-done
		}
		d.Err = errSilent
		return d
	}
}

// open does not block, which would close an open tray and wait for a disc.
func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// diskOf returns the name of the whole disk, given a block device's link in sysfs.
func diskOf(link string) string {
	dir, err := filepath.EvalSymlinks(link)
	if err != nil {
		return ""
	}
	if _, err := os.Stat(filepath.Join(dir, "partition")); err == nil {
		dir = filepath.Dir(dir)
	}
	return filepath.Base(dir)
}

func bootDisk(root string) string {
	if place := medium.ReadPlace(root); place.Device != "" {
		return diskOf(filepath.Join(root, "sys/class/block", place.Device))
	}
	return ""
}

// Files returns the device's files, read-only, and a function that lets go of
// the device. ext4 is mounted under mountDir; the rest needs no kernel driver.
func (d Device) Files(mountDir string) (fs.FS, func(), error) {
	if d.Type == media.Ext4 {
		return d.mountReadOnly(filepath.Join(mountDir, filepath.Base(d.Path)))
	}
	file, err := open(d.Path)
	if err != nil {
		return nil, nil, err
	}
	files, err := media.Open(file)
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return files, func() { file.Close() }, nil
}
