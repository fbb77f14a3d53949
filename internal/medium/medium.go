// Package medium describes the boot medium, for the builder that writes it, the init that
// finds it, and whatever checks or copies it.
//
// A medium is one build's files. They lie in an ISO 9660 filesystem, or have been copied
// out of it. Place says where a node found them.
package medium

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
)

// Paths on the medium. Package imageinfo has those that the first release had a name for.
const (
	Kernel = "boot/vmlinuz"
	Initrd = "boot/initrd.img"
	// Menu is GRUB's configuration. SlotScript boots the same kernel without a menu, and returns if it cannot.
	Menu       = "boot/grub/grub.cfg"
	SlotScript = "boot/grub/slot.cfg"
	// BIOSLoader is for an installed disk: GRUB's boot sector, then its core.
	BIOSLoader = "boot/grub/disk.img"
	// EFIDir has shim and GRUB.
	EFIDir = "EFI/BOOT"
	// LayersFile holds the Description.
	LayersFile = imageinfo.MediumDir + "/layers.json"
)

// IDArg is the kernel argument that names the build whose medium to boot from.
const IDArg = "routerd.id"

// BootArgs returns the kernel's arguments for a build: our own, then extra, then the image's.
func BootArgs(id string, args []string, extra ...string) []string {
	// The last console is the one that gets systemd's messages.
	return slices.Concat([]string{IDArg + "=" + id, "console=tty0", "console=ttyS0,115200n8", "panic=30"}, extra, args)
}

// CloudDiskArg is for a medium on a disk: a cloud's can stall for longer than the driver's 30 s.
const CloudDiskArg = "nvme_core.io_timeout=4294967295"

// NetbootFile is where an initramfs may have the ISO.
const NetbootFile = "/routerd-medium.iso"

// Marker returns the file that tells one build's medium from others. It holds the
// manifest's SHA-256. Its folder is on the EFI partition too, as GRUB complains
// when it tests for a file in a folder that is missing.
func Marker(id string) string { return "boot/grub/" + id + ".id" }

// Format is the version of the Description that this release writes.
const Format = 1

// Description is what it takes to stack the root filesystem.
type Description struct {
	Format int `json:"format"`
	// Layers has the lowest first.
	Layers []Layer `json:"layers"`
}

// Layer is one squashfs, and the root of its dm-verity hash tree.
type Layer struct {
	Name string `json:"name"`
	Root string `json:"root"`
}

// File is the layer's path on the medium.
func (l Layer) File() string { return imageinfo.MediumDir + "/" + l.Name + ".squashfs" }

// Tree is the path of its hash tree.
func (l Layer) Tree() string { return imageinfo.MediumDir + "/" + l.Name + ".verity" }

// Device is its name in the device mapper.
func (l Layer) Device() string { return "routerd-" + l.Name }

// Describe reads a medium's Description. An image of the first release has none.
func Describe(files fs.FS) (d Description, err error) {
	data, err := ReadSmall(files, LayersFile, 64<<10)
	if err != nil {
		return d, err
	}
	if json.Unmarshal(data, &d) != nil || d.Format < Format || len(d.Layers) == 0 {
		return d, errors.New(LayersFile + " is damaged")
	}
	return d, nil
}

// ReadSmall refuses a file that is larger than limit.
func ReadSmall(files fs.FS, name string, limit int64) ([]byte, error) {
	f, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	return data, err
}

// Volume is what an ISO 9660 filesystem says of itself.
type Volume struct {
	// Label is empty if there is no such filesystem. ID is the build's.
	Label, ID string
	// Size is in bytes, and takes in the partitions that are appended to it.
	Size int64
}

// ReadVolume reads the primary volume descriptor.
func ReadVolume(r io.ReaderAt) (Volume, error) {
	const sectorSize = 2048
	sector := make([]byte, sectorSize)
	if _, err := r.ReadAt(sector, 16*sectorSize); err != nil && !errors.Is(err, io.EOF) {
		return Volume{}, err
	}
	if string(sector[:6]) != "\x01CD001" {
		return Volume{}, nil
	}
	text := func(field []byte) string { return strings.TrimRight(string(field), " \x00") }
	return Volume{text(sector[40:72]), strings.ToLower(text(sector[574:702])), int64(binary.LittleEndian.Uint32(sector[80:])) * sectorSize}, nil
}

// Is reports whether the volume is the medium of build id, or of any build if id is empty.
func (v Volume) Is(id string) bool {
	return v.Label == imageinfo.VolumeLabel && (id == "" || v.ID == id)
}
