// Package outfile writes output files so that they appear whole or not at all.
package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// File is an output in the making. Where the filesystem allows, it has no name
// until Commit, so that even kill -9 leaves nothing behind.
type File struct {
	*os.File
	path string
	temp string // the file's interim name, if it has one
}

// Check returns an error if path holds something that an output must not replace.
func Check(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return cannotWrite(path, err)
	case info.IsDir():
		return fmt.Errorf("cannot write %s: it is a directory", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("cannot write %s: it is a device or other special file; write a file, then copy it with dd", path)
	}
	return nil
}

// RefuseExisting is for outputs that cannot be made again, such as keys.
func RefuseExisting(path string, force bool) error {
	if _, err := os.Lstat(path); err == nil && !force {
		return fmt.Errorf("cannot write %s: it already exists; pass --force to replace it", path)
	}
	return nil
}

// Create starts an output that will have exactly the mode perm. The caller
// defers Discard, and calls Commit on success.
func Create(path string, perm fs.FileMode) (*File, error) {
	if err := Check(path); err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f := &File{path: path}
	var err error
	if f.File, err = os.OpenFile(filepath.Dir(path), os.O_RDWR|unix.O_TMPFILE, 0o600); err != nil {
		f.temp = tempName(path)
		if f.File, err = os.OpenFile(f.temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return nil, cannotWrite(path, err)
		}
	}
	if err := f.Chmod(perm); err != nil {
		f.Discard()
		return nil, cannotWrite(path, err)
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

// Commit gives the file its name, replacing what had that name.
func (f *File) Commit() error {
	if f.temp == "" {
		temp := tempName(f.path)
		if err := unix.Linkat(unix.AT_FDCWD, f.TempPath(), unix.AT_FDCWD, temp, unix.AT_SYMLINK_FOLLOW); err != nil {
			return cannotWrite(f.path, err)
		}
		f.temp = temp
	}
	if err := f.Close(); err != nil {
		return cannotWrite(f.path, err)
	}
	if err := os.Rename(f.temp, f.path); err != nil {
		return cannotWrite(f.path, err)
	}
	f.temp = ""
	return nil
}

// CommitDurably is Commit for a file that cannot be made again, and so must
// outlast a power cut.
func (f *File) CommitDurably() error {
	if err := f.Sync(); err != nil {
		return cannotWrite(f.path, err)
	}
	if err := f.Commit(); err != nil {
		return err
	}
	// Not every folder can be opened or synced, and the file is in place by now.
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// Discard drops the file, unless it was committed.
func (f *File) Discard() {
	_ = f.Close()
	if f.temp != "" {
		_ = os.Remove(f.temp)
	}
}

// Write makes the file at path from what fill writes.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	f, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := fill(f.File); err != nil {
		return err
	}
	return f.Commit()
}

// WriteBytes makes the file at path from data.
func WriteBytes(path string, data []byte, perm fs.FileMode) error {
	f, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer f.Discard()
	// Half of a seed ISO is the zeros that it starts with, and a hole takes no space.
	hole := 0
	for hole < len(data)-1 && data[hole] == 0 {
		hole++
	}
	if _, err := f.WriteAt(data[hole:], int64(hole)); err != nil {
		return cannotWrite(path, err)
	}
	return f.Commit()
}

func tempName(path string) string {
	return filepath.Join(filepath.Dir(path), ".routerd-iso-"+rand.Text()[:12])
}

// cannotWrite names the output, not the interim file that the system named.
func cannotWrite(path string, err error) error {
	var errno unix.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
