// Package media tells what filesystem a disk holds, and reads ISO 9660, FAT,
// exFAT and ext4 without the kernel's help.
//
// The readers are our own because a node must survive any disk that is plugged
// into it. The Go libraries for these formats panic on some valid images, return
// short files from truncated ones, allocate whatever size a disk claims, and
// cannot read a nested Joliet tree.
package media

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// Type names a filesystem as mount(2) does.
type Type string

// The filesystems that Probe recognises. Ext4 includes ext2 and ext3.
const (
	ISO9660 Type = "iso9660"
	FAT     Type = "vfat"
	ExFAT   Type = "exfat"
	Ext4    Type = "ext4"
)

// The reasons that a disk cannot be read, besides an I/O error.
var (
	ErrUnknown   = errors.New("it holds no ISO 9660, FAT, exFAT or ext4 filesystem")
	ErrTruncated = errors.New("the disk is truncated")
	ErrCorrupt   = errors.New("the filesystem is corrupt")
)

// Volume describes a filesystem.
type Volume struct {
	Type  Type
	Label string
	// bootLabel is FAT's second label, which some tools set alone.
	bootLabel string
}

// HasLabel reports whether the volume has one of the labels, in any letter case.
func (v Volume) HasLabel(labels ...string) bool {
	for _, label := range labels {
		if strings.EqualFold(v.Label, label) || v.bootLabel != "" && strings.EqualFold(v.bootLabel, label) {
			return true
		}
	}
	return false
}

// Probe reads the type and label of the filesystem that starts at r's first
// byte. It returns ErrUnknown if there is none.
func Probe(r io.ReaderAt) (Volume, error) {
	volume, _, err := probe(r)
	return volume, err
}

// Open returns the files of a filesystem, which it reads from r on demand. It
// returns errors.ErrUnsupported for an ext4 that only the kernel can read, such
// as one whose journal needs replaying.
func Open(r io.ReaderAt) (*FS, error) {
	volume, format, err := probe(r)
	if err != nil {
		return nil, err
	}
	if _, err := readAt(r, format.size()-1, 1); errors.Is(err, ErrTruncated) {
		return nil, fmt.Errorf("%w: its filesystem needs %d bytes", err, format.size())
	}
	root, err := format.root()
	if err != nil {
		return nil, err
	}
	return &FS{Volume: volume, disk: r, format: format, top: root, directories: map[int64]bool{}}, nil
}

// headSize reaches to the end of ISO 9660's first volume descriptor, the
// furthest of the signatures.
const headSize = (isoFirstDescriptor + 1) * isoSector

func probe(r io.ReaderAt) (Volume, format, error) {
	head := make([]byte, headSize)
	if _, err := r.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return Volume{}, nil, err
	}
	// ISO 9660 comes first, because a hybrid image also starts with a boot sector.
	if isDescriptor(head[isoFirstDescriptor*isoSector:]) {
		return probeISO(r)
	}
	if string(head[3:11]) == "EXFAT   " {
		return probeExFAT(r, head)
	}
	if f, ok := parseFAT(r, head); ok {
		return f.volume(), f, nil
	}
	if super := head[1024:]; le.Uint16(super[56:]) == 0xEF53 {
		return Volume{Type: Ext4, Label: trimLabel(super[120:136])}, &ext4{r, super[:1024]}, nil
	}
	return Volume{}, nil, ErrUnknown
}

var le = binary.LittleEndian

// readAt reads exactly n bytes.
func readAt(r io.ReaderAt, offset, n int64) ([]byte, error) {
	data := make([]byte, n)
	return data, readFull(r, data, offset)
}

func readFull(r io.ReaderAt, data []byte, offset int64) error {
	n, err := r.ReadAt(data, offset)
	switch {
	case n == len(data):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return ErrTruncated
	}
	return err
}

func corrupt(what string) error { return fmt.Errorf("%w: %s", ErrCorrupt, what) }

func trimLabel(field []byte) string {
	field, _, _ = bytes.Cut(field, []byte{0})
	return strings.TrimRight(string(field), " ")
}

// decodeUTF16 decodes text up to its first NUL.
func decodeUTF16(data []byte, order unicode.Endianness) string {
	text, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data[:len(data)&^1]) // it replaces what is wrong
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}
