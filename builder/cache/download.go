package cache

import (
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/builder/digest"
)

// Download returns the path of the file with the given SHA-256. If the cache
// lacks it, or holds a damaged copy, fetch must write the right bytes to f.
func (c *Cache) Download(sha256 string, fetch func(f *os.File) error) (string, error) {
	path := filepath.Join(c.dir, downloadsDir, sha256)
	if sum, err := digest.File(path); err == nil && sum.SHA256 == sha256 {
		touch(path)
		return path, nil
	}
	f, err := os.CreateTemp(c.work, "download-")
	if err != nil {
		return "", err
	}
	defer f.Close()
	if err := fetch(f); err != nil {
		return "", err
	}
	if err := f.Chmod(0o644); err != nil {
		return "", err
	}
	if err := f.Close(); err != nil {
		return "", err
	}
	return path, os.Rename(f.Name(), path)
}
