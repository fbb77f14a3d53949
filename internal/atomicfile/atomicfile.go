// Package atomicfile replaces files, links and folders so that a reader, or the
// next boot, finds the old one or the new one and never a part.
//
// The folder that holds the path must exist. A link at the path is replaced,
// not followed.
package atomicfile

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// StagingPrefix starts the name of whatever is not yet, or no longer, in force.
const StagingPrefix = ".staging-"

// Durability says whether a change must outlast a power cut.
type Durability bool

// A Durable change is on the disk when the call returns. A Cached one is much
// faster, and suits what lives in memory or can be made again.
const (
	Durable Durability = true
	Cached  Durability = false
)

// Write replaces the file at path with data, in exactly that mode.
func Write(path string, data []byte, mode fs.FileMode, d Durability) error {
	f, err := Create(path, mode)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err := f.Write(data); err != nil {
		return Blame(path, err)
	}
	return f.Commit(d)
}

var zeros [2048]byte

// WriteSparse is a Cached Write that leaves holes for the zeros at the two ends, which are most of a seed ISO.
func WriteSparse(path string, data []byte, mode fs.FileMode) error {
	f, err := Create(path, mode)
	if err != nil {
		return err
	}
	defer f.Discard()
	start, end := 0, len(data)
	for bytes.HasPrefix(data[start:], zeros[:]) {
		start += len(zeros)
	}
	for bytes.HasSuffix(data[start:end], zeros[:]) {
		end -= len(zeros)
	}
	if _, err = f.WriteAt(data[start:end], int64(start)); err == nil && (end < len(data) || start == end) {
		err = f.Truncate(int64(len(data)))
	}
	if err != nil {
		return Blame(path, err)
	}
	return f.Commit(Cached)
}

// Symlink replaces path with a link to target.
func Symlink(target, path string) error {
	temp := tempName(filepath.Dir(path))
	if err := os.Symlink(target, temp); err != nil {
		return Blame(path, err)
	}
	if err := os.Rename(temp, path); err != nil {
		_ = os.Remove(temp)
		return Blame(path, err)
	}
	return nil
}

// Blame returns err as one of a write to path, and not to the interim file that
// the system named.
func Blame(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}

func tempName(dir string) string {
	return filepath.Join(dir, StagingPrefix+rand.Text()[:12])
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
