// Package outfile writes output files so that they appear whole or not at all.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

// File is an output in the making. Where the filesystem allows, it has no name
// until Commit, so that even kill -9 leaves nothing behind.
type File struct {
	*os.File
	draft *atomicfile.File
}

// Check returns an error if path holds something that an output must not replace.
func Check(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return cannot(atomicfile.Blame(path, err))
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
	path, err := follow(path)
	if err != nil {
		return nil, err
	}
	draft, err := atomicfile.Create(path, perm)
	if err != nil {
		return nil, cannot(err)
	}
	return &File{File: draft.File, draft: draft}, nil
}

// follow returns the name that an output is to have: that of a link's target.
func follow(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target, Check(path)
	}
	return path, Check(path)
}

// TempPath returns a path by which other programs can open the unfinished file.
func (f *File) TempPath() string { return f.draft.TempPath() }

// Commit gives the file its name, replacing what had that name.
func (f *File) Commit() error { return cannot(f.draft.Commit(atomicfile.Cached)) }

// CommitDurably is Commit for a file that cannot be made again, and so must
// outlast a power cut.
func (f *File) CommitDurably() error { return cannot(f.draft.Commit(atomicfile.Durable)) }

// Discard drops the file, unless it was committed.
func (f *File) Discard() { f.draft.Discard() }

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
	path, err := follow(path)
	if err != nil {
		return err
	}
	return cannot(atomicfile.WriteSparse(path, data, perm))
}

// cannot turns "write PATH: reason" into a message.
func cannot(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %w", err)
}
