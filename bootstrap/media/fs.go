package media

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
)

// Limits on what a disk can make the reader hold in memory.
const (
	maxDirectorySize = 4 << 20
	maxEntries       = 100_000
	maxDepth         = 32
)

// format is what the filesystems do differently.
type format interface {
	// size is the number of bytes that the filesystem claims to occupy.
	size() int64
	root() (*entry, error)
	list(dir *entry) ([]*entry, error)
	// extents says where a file's bytes are.
	extents(file *entry) ([]extent, error)
	// alike reports whether a stored name stands for a wanted one that it does not equal.
	alike(stored, wanted string) bool
}

// FS is an opened filesystem. It is safe for concurrent use. Symbolic links are
// listed, but never followed.
type FS struct {
	Volume
	disk   io.ReaderAt
	format format
	top    *entry

	mu          sync.Mutex
	entries     int
	directories map[int64]bool // the starts of the directories listed so far
}

// Open implements fs.FS. A regular file is also an io.ReaderAt and an io.Seeker.
func (f *FS) Open(name string) (fs.File, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, nil
}

// Stat implements fs.StatFS.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	e, err := f.find(name)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return e, nil
}

// ReadFile implements fs.ReadFileFS. Its memory grows with what the disk
// delivers, not with the size that a directory claims.
func (f *FS) ReadFile(name string) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

// Extent returns the position and size in bytes of a file that is stored in one
// piece, as every ISO 9660 file below 4 GiB is.
func (f *FS) Extent(name string) (offset, size int64, err error) {
	var pieces []extent
	e, err := f.find(name)
	if err == nil {
		pieces, err = f.locate(e)
	}
	switch {
	case err != nil:
		return 0, 0, &fs.PathError{Op: "locate", Path: name, Err: err}
	case len(pieces) > 1 || len(pieces) == 1 && pieces[0].offset == hole:
		return 0, 0, &fs.PathError{Op: "locate", Path: name, Err: errors.New("it is fragmented")}
	case len(pieces) == 0:
		return 0, 0, nil
	}
	return pieces[0].offset, e.size, nil
}

func (f *FS) open(name string) (fs.File, error) {
	e, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if e.IsDir() {
		children, err := f.children(e)
		return &directory{info: e, rest: children}, err
	}
	pieces, err := f.locate(e)
	return &file{io.NewSectionReader(extentReader{f.disk, pieces}, 0, e.size), e}, err
}

func (f *FS) locate(e *entry) ([]extent, error) {
	switch {
	case e.IsDir():
		return nil, errIsDirectory
	case e.unreadable != nil:
		return nil, e.unreadable
	case !e.mode.IsRegular():
		return nil, errors.New("it is a link or device, not a plain file")
	case e.size == 0:
		return nil, nil
	}
	return f.format.extents(e)
}

func (f *FS) find(name string) (*entry, error) {
	if !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	e := f.top
	if name == "." {
		return e, nil
	}
	if strings.Count(name, "/") >= maxDepth {
		return nil, fmt.Errorf("it is more than %d folders deep", maxDepth)
	}
	for part := range strings.SplitSeq(name, "/") {
		children, err := f.children(e)
		if err != nil {
			return nil, err
		}
		i, found := slices.BinarySearchFunc(children, part, func(c *entry, name string) int { return strings.Compare(c.name, name) })
		if !found {
			i = slices.IndexFunc(children, func(c *entry) bool { return f.format.alike(c.name, part) })
		}
		if i < 0 {
			return nil, fs.ErrNotExist
		}
		e = children[i]
	}
	return e, nil
}

// children returns a directory's entries in order of name, reading them once.
func (f *FS) children(dir *entry) ([]*entry, error) {
	if !dir.IsDir() {
		return nil, fs.ErrNotExist
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if dir.listed {
		return dir.children, nil
	}
	if f.directories[dir.start] {
		return nil, corrupt("a folder has two parents")
	}
	children, err := f.format.list(dir)
	if err != nil {
		return nil, err
	}
	if f.entries += len(children); f.entries > maxEntries {
		return nil, fmt.Errorf("the disk has more than %d files", maxEntries)
	}
	children = slices.DeleteFunc(children, func(c *entry) bool {
		return c.name == "." || !fs.ValidPath(c.name) || strings.ContainsAny(c.name, "/\x00")
	})
	slices.SortStableFunc(children, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	dir.children = slices.CompactFunc(children, func(a, b *entry) bool { return a.name == b.name })
	dir.listed, f.directories[dir.start] = true, true
	return dir.children, nil
}
