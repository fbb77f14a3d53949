package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// File is a file in the making. Its maker defers Discard, and calls Commit on success.
type File struct {
	*os.File
	path string
	temp string // the file's interim name, if it has one
}

// Only /proc can give an unnamed file a name, and a chroot may have none, or that of another PID namespace.
var hasProc = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// Create starts a file that will have exactly that mode. Where the filesystem
// allows, it has no name until Commit, so that even kill -9 leaves nothing behind.
func Create(path string, mode fs.FileMode) (*File, error) {
	dir := filepath.Dir(path)
	if !hasProc() {
		return CreateIn(dir, path, mode)
	}
	unnamed, err := platform.CreateUnnamed(dir)
	if err != nil {
		return CreateIn(dir, path, mode)
	}
	f := &File{File: unnamed, path: path}
	return f.withMode(mode)
}

// CreateIn is Create with an interim name in scratch, which must be on the
// filesystem of path.
func CreateIn(scratch, path string, mode fs.FileMode) (*File, error) {
	named, err := os.OpenFile(tempName(scratch), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, Blame(path, err)
	}
	f := &File{File: named, path: path, temp: named.Name()}
	return f.withMode(mode)
}

func (f *File) withMode(mode fs.FileMode) (*File, error) {
	if err := f.Chmod(mode); err != nil {
		f.Discard()
		return nil, Blame(f.path, err)
	}
	return f, nil
}

// TempPath returns a path by which other programs can open the unfinished file.
func (f *File) TempPath() string {
	if f.temp != "" {
		return f.temp
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd())
}

// Commit closes the file and gives it its name, replacing what had that name.
func (f *File) Commit(d Durability) error {
	commit := f.rename
	if d == Durable {
		commit = f.renameDurably
	}
	if err := commit(); err != nil {
		return Blame(f.path, err)
	}
	return nil
}

func (f *File) rename() error {
	if f.temp == "" {
		// A link replaces nothing, so a name that is free needs no interim one.
		if platform.Name(f.File, f.path) == nil {
			return f.Close()
		}
		temp := tempName(filepath.Dir(f.path))
		if err := platform.Name(f.File, temp); err != nil {
			return err
		}
		f.temp = temp
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := os.Rename(f.temp, f.path); err != nil {
		return err
	}
	f.temp = ""
	return nil
}

func (f *File) renameDurably() error {
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.rename(); err != nil {
		return err
	}
	err := syncPath(filepath.Dir(f.path))
	// Not every folder can be opened or synced, and the file is in place by now.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Discard drops the file, unless it was committed.
func (f *File) Discard() {
	_ = f.Close()
	if f.temp != "" {
		_ = os.Remove(f.temp)
	}
}
