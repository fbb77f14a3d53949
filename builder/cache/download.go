package cache

import (
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

// Download returns the path of the file with the given SHA-256. If the cache
// lacks it, or holds a damaged copy, fetch must write the right bytes to f.
func (c *Cache) Download(sha256 string, fetch func(f *os.File) error) (string, error) {
	path := filepath.Join(c.dir, downloadsDir, sha256)
	if sum, err := digest.File(path); err == nil && sum.SHA256 == sha256 {
		touch(path)
		return path, nil
	}
	f, err := atomicfile.CreateIn(c.work, path, 0o644)
	if err != nil {
		return "", err
	}
	defer f.Discard()
	if err := fetch(f.File); err != nil {
		return "", err
	}
	return path, f.Commit(atomicfile.Cached)
}
