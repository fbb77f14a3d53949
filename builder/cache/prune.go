package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Usage counts entries and their bytes.
type Usage struct {
	Count int   `json:"count"`
	Size  int64 `json:"size"`
}

// Info says what a cache holds, or what Prune took from it.
type Info struct {
	Dir       string `json:"dir"`
	Downloads Usage  `json:"downloads"`
	Layers    Usage  `json:"layers"`
	Locks     Usage  `json:"locks"`
}

// Stat returns what the cache in dir holds. A missing folder holds nothing.
func Stat(dir string) (Info, error) {
	return visit(dir, func(string, time.Time) (bool, error) { return true, nil })
}

// Prune removes what no build has used since the given time. It waits for
// running builds, and leaves alone a folder that is not a cache.
func Prune(ctx context.Context, dir string, unusedSince time.Time) (Info, error) {
	if _, err := os.Stat(filepath.Join(dir, lockFile)); err != nil {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			return Info{}, fmt.Errorf("cannot prune %s: it is not a routerd-iso cache", dir)
		}
		return Info{Dir: dir}, nil
	}
	alone := flock.New(filepath.Join(dir, lockFile))
	if _, err := alone.TryLockContext(ctx, lockRetry); err != nil {
		return Info{}, fmt.Errorf("cannot lock the cache folder %s: %w", dir, err)
	}
	defer alone.Close()
	sweep(filepath.Join(dir, workDir))
	return visit(dir, func(path string, used time.Time) (bool, error) {
		if used.After(unusedSince) {
			return false, nil
		}
		_ = os.Remove(path + ".flock")
		return true, os.RemoveAll(path)
	})
}

// visit adds up the entries for which count returns true.
func visit(dir string, count func(path string, used time.Time) (bool, error)) (Info, error) {
	info := Info{Dir: dir}
	for sub, usage := range map[string]*Usage{downloadsDir: &info.Downloads, layersDir: &info.Layers, locksDir: &info.Locks} {
		entries, err := os.ReadDir(filepath.Join(dir, sub))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Info{}, fmt.Errorf("cannot read the cache: %w", err)
		}
		for _, entry := range entries {
			stat, err := entry.Info()
			if err != nil || !entryName.MatchString(entry.Name()) {
				continue
			}
			path := filepath.Join(dir, sub, entry.Name())
			size := treeSize(path)
			if counted, err := count(path, stat.ModTime()); err != nil {
				return Info{}, err
			} else if counted {
				usage.Count++
				usage.Size += size
			}
		}
	}
	return info, nil
}

func treeSize(root string) (size int64) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}
