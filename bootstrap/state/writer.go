package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// stagingPrefix starts the name of whatever is not yet, or no longer, in force.
const stagingPrefix = ".staging-"

// writer makes every change of this package, one step at a time.
type writer struct {
	// step, if set, is called in place of each change. Tests inject faults with it.
	step func(name, path string, change func() error) error
}

func (w writer) do(name, path string, change func() error) error {
	if w.step != nil {
		return w.step(name, path, change)
	}
	return change()
}

func (w writer) remove(path string) error {
	return w.do("remove", path, func() error { return os.RemoveAll(path) })
}

func (w writer) mkdirAll(path string) error {
	return w.do("mkdir", path, func() error { return os.MkdirAll(path, 0o700) })
}

func (w writer) rename(from, to string) error {
	return w.do("rename", to, func() error { return os.Rename(from, to) })
}

func (w writer) sync(path string) error {
	return w.do("sync", path, func() error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
}

func (w writer) write(path string, data []byte) error {
	return w.do("write", path, func() error { return os.WriteFile(path, data, 0o600) })
}

// writeFiles adds files to dir, in modes 0600 and 0700.
func (w writer) writeFiles(dir string, files []File) error {
	for _, file := range files {
		if !fs.ValidPath(file.Name) {
			return fmt.Errorf("the name %q leaves its folder", file.Name)
		}
		path := filepath.Join(dir, file.Name)
		if err := w.mkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := w.write(path, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// syncTree puts every file and folder under root on the disk.
func (w writer) syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
			return err
		}
		return w.sync(path)
	})
}

// replace has fill make a file or folder beside path, and then has swap put it
// in the place of path.
func (w writer) replace(path string, fill func(staging string) error, swap func(staging, path string) error) error {
	dir, name := filepath.Split(path)
	staging := filepath.Join(dir, stagingPrefix+strings.TrimPrefix(name, "."))
	if err := w.remove(staging); err != nil {
		return err
	}
	// Whatever this leaves is never read, and goes with the next change.
	defer func() { _ = w.remove(staging) }()
	if err := fill(staging); err != nil {
		return err
	}
	if err := w.syncTree(staging); err != nil {
		return err
	}
	return swap(staging, path)
}

// exchange swaps two names in one step, which unlike a rename works on a folder
// that has content.
func (w writer) exchange(staging, path string) error {
	return w.do("exchange", path, func() error {
		err := unix.Renameat2(unix.AT_FDCWD, staging, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
		if errors.Is(err, fs.ErrNotExist) {
			return os.Rename(staging, path)
		}
		return err
	})
}

// commit is exchange, made to last before the old content is removed.
func (w writer) commit(staging, path string) error {
	if err := w.exchange(staging, path); err != nil {
		return err
	}
	return w.sync(filepath.Dir(path))
}
