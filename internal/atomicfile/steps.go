package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// Steps makes a change of several files one step at a time, so that a test can
// stop it at any of them. It is for a folder that has one writer, and what it
// makes is private: modes 0600 and 0700. The zero value is ready to use.
type Steps struct {
	// Hook, if set, is called in place of each step. Tests inject faults with it.
	Hook func(step, path string, change func() error) error
}

// Do takes one step.
func (s Steps) Do(step, path string, change func() error) error {
	if s.Hook != nil {
		return s.Hook(step, path, change)
	}
	return change()
}

// Remove removes path and all under it.
func (s Steps) Remove(path string) error {
	return s.Do("remove", path, func() error { return os.RemoveAll(path) })
}

// MkdirAll makes a folder and its parents.
func (s Steps) MkdirAll(path string) error {
	return s.Do("mkdir", path, func() error { return os.MkdirAll(path, 0o700) })
}

// Rename moves a file or folder.
func (s Steps) Rename(from, to string) error {
	return s.Do("rename", to, func() error { return os.Rename(from, to) })
}

// Sync puts one file, or the names in one folder, on the disk.
func (s Steps) Sync(path string) error {
	return s.Do("sync", path, func() error { return syncPath(path) })
}

// Write writes a file in place, so it is for one under a staging name.
func (s Steps) Write(path string, data []byte) error {
	return s.Do("write", path, func() error { return os.WriteFile(path, data, 0o600) })
}

// syncTree puts every file and folder under root on the disk.
func (s Steps) syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
			return err
		}
		return s.Sync(path)
	})
}

// Replace has fill make a file or folder beside path, and then has swap put it
// in the place of path. The staging name is always the same, so power cuts
// cannot fill the disk with leftovers.
func (s Steps) Replace(path string, fill func(staging string) error, swap func(staging, path string) error) error {
	dir, name := filepath.Split(path)
	staging := filepath.Join(dir, StagingPrefix+strings.TrimPrefix(name, "."))
	if err := s.Remove(staging); err != nil {
		return err
	}
	// Whatever this leaves is never read, and goes with the next change.
	defer func() { _ = s.Remove(staging) }()
	if err := fill(staging); err != nil {
		return err
	}
	if err := s.syncTree(staging); err != nil {
		return err
	}
	return swap(staging, path)
}

// Exchange swaps two names in one step, which unlike a rename works on a folder
// that has content.
func (s Steps) Exchange(staging, path string) error {
	return s.Do("exchange", path, func() error {
		err := platform.Exchange(staging, path)
		if errors.Is(err, fs.ErrNotExist) {
			return os.Rename(staging, path)
		}
		return err
	})
}

// Commit is Exchange, made to last before the old content is removed.
func (s Steps) Commit(staging, path string) error {
	if err := s.Exchange(staging, path); err != nil {
		return err
	}
	return s.Sync(filepath.Dir(path))
}
