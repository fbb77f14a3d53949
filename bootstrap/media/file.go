package media

import (
	"errors"
	"io"
	"io/fs"
	"time"
)

var (
	errIsDirectory = errors.New("it is a folder")
	errTooLarge    = errors.New("it is 4 GiB or larger")
)

// entry is a file or directory. It is its own fs.FileInfo.
type entry struct {
	name string
	mode fs.FileMode
	size int64
	// start is the first sector or cluster, or the inode.
	start int64
	// contiguous is set for an exFAT file that has no chain in the FAT.
	contiguous bool
	// unreadable is set for a file that is stored in a way we do not read.
	unreadable error

	listed   bool
	children []*entry
}

func modeOf(isDir bool) fs.FileMode {
	if isDir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

func (e *entry) Name() string       { return e.name }
func (e *entry) Size() int64        { return e.size }
func (e *entry) Mode() fs.FileMode  { return e.mode }
func (e *entry) ModTime() time.Time { return time.Time{} }
func (e *entry) IsDir() bool        { return e.mode.IsDir() }
func (e *entry) Sys() any           { return nil }

type file struct {
	*io.SectionReader
	info *entry
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *file) Close() error               { return nil }

type directory struct {
	info *entry
	rest []*entry
}

func (d *directory) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *directory) Close() error               { return nil }
func (d *directory) Read([]byte) (int, error)   { return 0, errIsDirectory }

func (d *directory) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.rest) {
		n = len(d.rest)
	}
	list := make([]fs.DirEntry, n)
	for i := range list {
		list[i] = fs.FileInfoToDirEntry(d.rest[i])
	}
	d.rest = d.rest[n:]
	return list, nil
}

// extent is a run of bytes on the disk.
type extent struct{ offset, size int64 }

// hole is the offset of a run of zeros that is not stored.
const hole = -1

func appendExtent(extents []extent, next extent) []extent {
	if last := len(extents) - 1; last >= 0 && extents[last].offset != hole && extents[last].offset+extents[last].size == next.offset {
		extents[last].size += next.size
		return extents
	}
	return append(extents, next)
}

// extentReader reads extents as one stream. Its callers know the stream's size,
// so running out of extents is corruption, not the end of the file.
type extentReader struct {
	disk    io.ReaderAt
	extents []extent
}

func (r extentReader) ReadAt(p []byte, offset int64) (int, error) {
	done := 0
	for _, e := range r.extents {
		if offset >= e.size {
			offset -= e.size
			continue
		}
		n := int(min(int64(len(p)-done), e.size-offset))
		if e.offset == hole {
			clear(p[done : done+n])
		} else if err := readFull(r.disk, p[done:done+n], e.offset+offset); err != nil {
			return done, err
		}
		if done, offset = done+n, 0; done == len(p) {
			return done, nil
		}
	}
	return done, corrupt("a file is shorter than its folder says")
}
