// Package cache keeps downloads and built layers between builds.
//
// Everything in it is a plain file that is checked when used, so the folder can
// be copied between machines, and a damaged entry is simply made again.
package cache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// The folders of a cache.
const (
	downloadsDir = "downloads"
	layersDir    = "layers"
	locksDir     = "locks"
	workDir      = "work"
)

const (
	lockFile   = "routerd-iso.flock"
	lockRetry  = 50 * time.Millisecond
	workPrefix = "routerd-iso-"
)

// Only what has one of our names is ever removed: the user may have chosen a
// folder that has a downloads/ or work/ of its own.
var (
	workName  = regexp.MustCompile(`^` + workPrefix + `\d+$`)
	entryName = regexp.MustCompile(`^([a-z]+-)?[0-9a-f]{64}(\.json)?$`)
)

// Cache is an open cache folder. Any number of builds may share one.
type Cache struct {
	dir    string
	shared *flock.Flock
	work   string
	inUse  *flock.Flock
}

// DefaultDir returns the cache folder under the user's XDG cache.
func DefaultDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("cannot choose a cache folder: %w; pass --cache-dir", err)
	}
	return filepath.Join(dir, "routerd-iso"), nil
}

// Open opens the cache in dir, creating it if need be, and clears away what
// killed builds left in it.
func Open(ctx context.Context, dir string) (*Cache, error) {
	c, err := open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache folder %s: %w", dir, err)
	}
	return c, nil
}

func open(ctx context.Context, dir string) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	c := &Cache{dir: dir, shared: flock.New(filepath.Join(dir, lockFile))}
	if _, err := c.shared.TryRLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	if err := c.claimWork(ctx); err != nil {
		_ = c.shared.Unlock()
		return nil, err
	}
	return c, nil
}

// claimWork makes this build's scratch folder, and removes abandoned ones. The
// lock on their parent keeps a new one from looking abandoned.
func (c *Cache) claimWork(ctx context.Context) error {
	for _, sub := range []string{downloadsDir, layersDir, locksDir, workDir} {
		if err := os.MkdirAll(filepath.Join(c.dir, sub), 0o755); err != nil {
			return err
		}
	}
	parent := filepath.Join(c.dir, workDir)
	turn := platform.DirLock(parent)
	if _, err := turn.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	defer turn.Close()
	sweep(parent)
	var err error
	if c.work, err = os.MkdirTemp(parent, workPrefix); err != nil {
		return err
	}
	c.inUse = platform.DirLock(c.work)
	return c.inUse.Lock()
}

// sweep removes the scratch folders that no process holds.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // what stays is tried again by the next build
	for _, entry := range entries {
		if !workName.MatchString(entry.Name()) {
			continue
		}
		held := platform.DirLock(filepath.Join(parent, entry.Name()))
		if free, _ := held.TryLock(); free {
			_ = os.RemoveAll(held.Path())
			_ = held.Unlock()
		}
	}
}

// Close removes this build's scratch files.
func (c *Cache) Close() {
	_ = os.RemoveAll(c.work)
	_ = c.inUse.Unlock()
	_ = c.shared.Unlock()
}

// TempDir makes a scratch folder that lasts until Close at most.
func (c *Cache) TempDir(name string) (string, error) {
	return os.MkdirTemp(c.work, name+"-")
}

// LockPath returns where to keep the package lock of a build that has no lock file.
func (c *Cache) LockPath(key string) string {
	return filepath.Join(c.dir, locksDir, key+".json")
}

// touch records that an entry was used, for Prune.
func touch(path string) {
	now := time.Now()
	_ = os.Chtimes(path, now, now)
}
