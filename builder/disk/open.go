package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/diskfs/go-diskfs/partition"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
)

// Disk is an opened disk image, or a folder that stands for one.
type Disk struct {
	fs.FS
	// Volume is zero for a folder.
	media.Volume
	file io.Closer
}

// Close releases the file. The disk's files cannot be read after it.
func (d *Disk) Close() error { return d.file.Close() }

// Open opens a folder, a disk image or a block device. Of several filesystems on
// a partitioned disk it takes the first with one of the labels, else the first.
// The error for a file that is no disk matches media.ErrUnknown.
func Open(path string, labels ...string) (*Disk, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return &Disk{FS: os.DirFS(path), file: file}, nil
	}
	fsys, err := media.Open(choose(file, labels))
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return &Disk{FS: fsys, Volume: fsys.Volume, file: file}, nil
}

func choose(file *os.File, labels []string) io.ReaderAt {
	var first io.ReaderAt
	for _, part := range append([]io.ReaderAt{file}, partitions(file)...) {
		volume, err := media.Probe(part)
		switch {
		case err != nil:
		case volume.HasLabel(labels...):
			return part
		case first == nil:
			first = part
		}
	}
	if first == nil {
		return file
	}
	return first
}

func partitions(file *os.File) (parts []io.ReaderAt) {
	// go-diskfs indexes a table without checking its bounds. Such a table lists nothing.
	defer func() { _ = recover() }()
	table, err := partition.Read(file, 512, 512)
	if err != nil {
		return nil
	}
	for _, part := range table.GetPartitions() {
		if part.GetStart() > 0 && part.GetSize() > 0 {
			parts = append(parts, io.NewSectionReader(file, part.GetStart(), part.GetSize()))
		}
	}
	return parts
}
