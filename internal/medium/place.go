package medium

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
)

// PlaceFile is where routerd-init leaves the Place on a node.
const PlaceFile = "/run/routerd-live/place.json"

// Kind is how a medium is stored.
type Kind string

// The kinds.
const (
	// Disc is the ISO on a CD, or written to a disk, a partition or a slot.
	Disc Kind = "disc"
	// File is the ISO as a file on a FAT, exFAT or ext4 filesystem.
	File Kind = "file"
	// Copy is the ISO's files, copied to such a filesystem.
	Copy Kind = "copy"
	// Netboot is the ISO as a file in the initramfs.
	Netboot Kind = "netboot"
)

// Place is where a medium was found.
type Place struct {
	Kind Kind `json:"kind"`
	// Device is the kernel's name for the block device, and Type the filesystem on it.
	Device string     `json:"device,omitempty"`
	Type   media.Type `json:"type,omitempty"`
	USB    bool       `json:"usb,omitempty"`
	// Slot is set if Device is one, of the installed disk Disk.
	Disk string       `json:"disk,omitempty"`
	Slot bootenv.Slot `json:"slot,omitempty"`
	// Path is that of a File on its filesystem.
	Path string `json:"path,omitempty"`
	// ISO is the device node from which the ISO's bytes can be read, or "" if there are only its files.
	ISO string `json:"iso,omitempty"`
	// InRAM says that the node runs from a copy, and Released that the operator asked for that.
	InRAM    bool `json:"in_ram,omitempty"`
	Released bool `json:"released,omitempty"`
}

// ReadPlace returns the Place of the machine at root, which is zero if routerd-init did not start it.
func ReadPlace(root string) (place Place) {
	data, _ := os.ReadFile(filepath.Join(root, PlaceFile))
	_ = json.Unmarshal(data, &place)
	return place
}

// Bounds of the search for an ISO file.
const (
	maxDepth   = 3
	maxEntries = 20_000
)

// Look searches one device for the medium of build id, or of any build if id is empty.
// If it is not there, saw says what is.
func Look(device io.ReaderAt, id string) (place Place, saw string, err error) {
	volume, err := ReadVolume(device)
	switch {
	case err != nil:
		return place, "", err
	case volume.Is(id):
		return Place{Kind: Disc, Type: media.ISO9660}, "", nil
	case volume.Is(""):
		return place, fmt.Sprintf("another routerd image, with id %q", volume.ID), nil
	case volume.Label != "":
		return place, fmt.Sprintf("ISO 9660 labelled %q", volume.Label), nil
	}
	files, err := media.Open(device)
	switch {
	case errors.Is(err, media.ErrUnknown):
		return place, "not ISO 9660, FAT, exFAT or ext4", nil
	case errors.Is(err, errors.ErrUnsupported):
		return place, "ext4 that was not unmounted cleanly, or has features that are not read", nil
	case err != nil:
		return place, "", err
	}
	if markers, _ := fs.Glob(files, Marker(cmp.Or(id, "*"))); len(markers) > 0 {
		return Place{Kind: Copy, Type: files.Type}, "", nil
	}
	if name := findISO(files, id); name != "" {
		return Place{Kind: File, Type: files.Type, Path: name}, "", nil
	}
	return place, fmt.Sprintf("%s labelled %q, without this image", files.Type, files.Label), nil
}

// findISO looks at shallow files first, since a stick may also hold a deep tree of other things.
func findISO(files fs.FS, id string) string {
	seen := 0
	for dirs := []string{"."}; len(dirs) > 0 && seen < maxEntries; dirs = dirs[1:] {
		entries, _ := fs.ReadDir(files, dirs[0]) // What cannot be read does not hold the medium.
		for _, entry := range entries {
			seen++
			switch name := path.Join(dirs[0], entry.Name()); {
			case entry.IsDir() && strings.Count(name, "/") < maxDepth:
				dirs = append(dirs, name)
			case entry.Type().IsRegular() && strings.EqualFold(path.Ext(name), ".iso") && isISO(files, name, id):
				return name
			}
		}
	}
	return ""
}

func isISO(files fs.FS, name, id string) bool {
	f, err := files.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	r, ok := f.(io.ReaderAt)
	if !ok {
		return false
	}
	volume, _ := ReadVolume(r)
	return volume.Is(id)
}
