package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/partition"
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

// maxStream is the most that is read of a pipe, or of a file that is no disk.
const maxStream = 64 << 20

// NotDiskError is Open's error for a file of another kind. It matches media.ErrUnknown.
type NotDiskError struct {
	Path string
	// Head is the file's content, since a pipe cannot be read again. It ends one
	// byte past 64 MiB.
	Head []byte
}

func (e *NotDiskError) Error() string {
	return fmt.Sprintf("cannot read %s: %v", e.Path, media.ErrUnknown)
}
func (e *NotDiskError) Unwrap() error { return media.ErrUnknown }

// Open opens a folder, a disk image, a block device, a pipe or, as "-", standard
// input. Of several filesystems on a partitioned disk it takes the first with
// one of the labels, else the first.
func Open(path string, labels ...string) (*Disk, error) {
	open := os.Open
	if path == "-" {
		open = func(string) (*os.File, error) { return os.Stdin, nil }
	}
	file, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	d := &Disk{file: file}
	if err := d.open(path, file, labels); err != nil {
		_ = file.Close()
		return nil, err
	}
	return d, nil
}

func (d *Disk) open(path string, file *os.File, labels []string) error {
	if info, err := file.Stat(); err == nil && info.IsDir() {
		d.FS = os.DirFS(path)
		return nil
	}
	var fsys *media.FS
	stream, err := io.Reader(file), media.ErrUnknown
	if _, notSeekable := file.Seek(0, io.SeekStart); notSeekable == nil {
		fsys, err = media.Open(choose(file, labels))
		// Looking for a partition table moves the file's position.
		stream = io.NewSectionReader(file, 0, maxStream+1)
	}
	if errors.Is(err, media.ErrUnknown) {
		var head []byte
		if head, err = io.ReadAll(io.LimitReader(stream, maxStream+1)); err == nil {
			fsys, err = media.Open(bytes.NewReader(head))
		}
		if errors.Is(err, media.ErrUnknown) {
			return &NotDiskError{path, head}
		}
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	d.FS, d.Volume = fsys, fsys.Volume
	return nil
}

// Stat implements fs.StatFS, so that a pipe in a folder is not opened to look at it.
func (d *Disk) Stat(name string) (fs.FileInfo, error) { return fs.Stat(d.FS, name) }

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
	for _, part := range partition.List(file) {
		parts = append(parts, part.Of(file))
	}
	return parts
}
