package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

// changeOwner gives the disk to the node of next. Saving the record is the one step
// that decides whose the files at the top are, and the top is empty by then.
func (d *Disk) changeOwner(old, next record) error {
	if old.isClone(next.owner()) {
		if err := d.setAside(aside(old.owner())); err != nil {
			return err
		}
	}
	if err := d.saveRecord(next); err != nil {
		return err
	}
	return d.bringBack(next)
}

// setAside moves the owner's files into dir. That includes routerd's own, which
// hold leases, generated keys and earlier configs.
func (d *Disk) setAside(dir string) error {
	entries, err := fs.ReadDir(d.fsys, ".")
	if err != nil {
		return err
	}
	if err := d.w.MkdirAll(d.path(dir)); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case name == recordFile, name == asideDir, name == ReserveFile, name == "lost+found":
			continue
		case strings.HasPrefix(name, atomicfile.StagingPrefix):
			err = d.w.Remove(d.path(name))
		default:
			err = d.moveOver(d.path(name), d.path(dir, name))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(d.w.Sync(d.path(dir)), d.w.Sync(d.path(asideDir)), d.w.Sync(d.dir))
}

// moveOver moves a file from the top over any older copy that was set aside.
func (d *Disk) moveOver(from, to string) error {
	if err := d.w.Remove(to); err != nil {
		return err
	}
	return d.w.Rename(from, to)
}

// bringBack moves what was set aside for the owner to the top.
func (d *Disk) bringBack(rec record) error {
	for _, dir := range rec.asides() {
		if err := d.bringBackFrom(dir); err != nil {
			return err
		}
	}
	return nil
}

// bringBackFrom leaves a file that is at the top already, which is the newer one.
func (d *Disk) bringBackFrom(dir string) error {
	entries, err := fs.ReadDir(d.fsys, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := os.Lstat(d.path(entry.Name())); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := d.w.Rename(d.path(dir, entry.Name()), d.path(entry.Name())); err != nil {
			return err
		}
	}
	if err := errors.Join(d.w.Sync(d.dir), d.w.Sync(d.path(dir))); err != nil {
		return err
	}
	_ = d.w.Do("rmdir", d.path(dir), func() error { return os.Remove(d.path(dir)) }) // fails if an older copy stays
	return nil
}

// unusedAside returns a new folder for files whose owner is unknown.
func (d *Disk) unusedAside() string {
	for n := 1; ; n++ {
		dir := path.Join(asideDir, fmt.Sprintf("_unknown-%d", n))
		if !exists(d.fsys, dir) {
			return dir
		}
	}
}
