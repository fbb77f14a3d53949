// Package slot is the format of the space that `routerd-iso customize` fills in
// an image: a node's seed, and optionally the files of a config disk.
//
// A slot is all zero, or else:
//
//	offset  size
//	     0    12  "ROUTERD-SLOT"
//	    12     4  format version, little-endian
//	    16     4  size of the archive, little-endian
//	    20    32  SHA-256 of the archive
//	    52        a ZIP archive with the folders seed/ and config/, then zeros
package slot

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
)

// Format is the version of the layout that this release writes.
const Format = 1

const (
	magic       = "ROUTERD-SLOT"
	headerSize  = len(magic) + 4 + 4 + sha256.Size
	capacity    = imageinfo.SlotSize - headerSize
	maxUnpacked = 32 << 20
	maxFiles    = 10_000
)

// ErrEmpty is Read's answer for the slot of a generic image.
var ErrEmpty = errors.New("the image has no embedded seed")

// Content is what a slot holds.
type Content struct {
	// Seed has the files of a NoCloud disk.
	Seed fs.FS
	// Config has the files of a config disk. It is nil if there are none.
	Config fs.FS
}

// Encode returns the imageinfo.SlotSize bytes of a slot. Each map goes from a
// slash-separated path to that file's content; config may be empty.
func Encode(seed, config map[string][]byte) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if err := errors.Join(add(w, "seed/", seed), add(w, "config/", config), w.Close()); err != nil {
		return nil, fmt.Errorf("cannot pack the seed: %w", err)
	}
	if archive.Len() > capacity {
		return nil, fmt.Errorf("cannot embed %d compressed bytes: an image has room for %d; put the config on a disk or a server instead", archive.Len(), capacity)
	}
	if _, err := unpack(archive.Bytes()); err != nil {
		return nil, fmt.Errorf("cannot embed the seed: %w", err)
	}
	sum := sha256.Sum256(archive.Bytes())
	header := binary.LittleEndian.AppendUint32([]byte(magic), Format)
	header = binary.LittleEndian.AppendUint32(header, uint32(archive.Len()))
	return slices.Concat(header, sum[:], archive.Bytes(), make([]byte, capacity-archive.Len())), nil
}

func add(w *zip.Writer, folder string, files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := w.Create(folder + name)
		if err != nil {
			return err
		}
		if _, err := file.Write(files[name]); err != nil {
			return err
		}
	}
	return nil
}

// Read returns the content of a slot, or ErrEmpty. It reads no further than the
// content goes, so an empty slot costs one small read.
func Read(r io.Reader) (Content, error) {
	content, err := read(r)
	if err != nil && !errors.Is(err, ErrEmpty) {
		err = fmt.Errorf("cannot read the embedded seed: %w", err)
	}
	return content, err
}

func read(r io.Reader) (Content, error) {
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return Content{}, fmt.Errorf("it is truncated: %w", err)
	}
	version, size := binary.LittleEndian.Uint32(header[12:]), binary.LittleEndian.Uint32(header[16:])
	switch {
	case bytes.Count(header, []byte{0}) == headerSize:
		return Content{}, ErrEmpty
	case !bytes.HasPrefix(header, []byte(magic)):
		return Content{}, errors.New("its header is corrupt")
	case version != Format:
		return Content{}, fmt.Errorf("it has format %d, and this release reads %d", version, Format)
	case size > uint32(capacity):
		return Content{}, errors.New("its header is corrupt")
	}
	archive := make([]byte, size)
	if _, err := io.ReadFull(r, archive); err != nil {
		return Content{}, fmt.Errorf("it is truncated: %w", err)
	}
	if sum := sha256.Sum256(archive); !bytes.Equal(sum[:], header[20:]) {
		return Content{}, errors.New("its checksum does not match")
	}
	return unpack(archive)
}

// unpack can trust the sizes in the archive: package zip reads no more than they say.
func unpack(archive []byte) (Content, error) {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return Content{}, err
	}
	var total uint64
	for _, file := range files.File {
		total += min(file.UncompressedSize64, maxUnpacked+1)
	}
	if total > maxUnpacked || len(files.File) > maxFiles {
		return Content{}, fmt.Errorf("it holds more than %d MiB or %d files", maxUnpacked>>20, maxFiles)
	}
	var content Content
	if content.Seed, err = fs.Sub(files, "seed"); err != nil {
		return Content{}, err
	}
	if _, absent := fs.Stat(files, "config"); absent == nil {
		content.Config, err = fs.Sub(files, "config")
	}
	return content, err
}
