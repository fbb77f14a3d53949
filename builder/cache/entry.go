package cache

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/routerd-iso/routerd-iso/builder/digest"
)

const (
	sumsFile = "sums.json"
	// checkFile has a CRC-32 of each other file. That shows damage, and takes a
	// tenth of the time of SHA-256, which would be a quarter of a rebuild.
	checkFile = "check.json"
)

// Entry is the files that one build step made.
type Entry struct {
	Dir   string
	Files map[string]digest.Sum
	// Reused is true if the step did not have to run.
	Reused bool
}

// Path returns the path of one of the entry's files.
func (e Entry) Path(name string) string { return filepath.Join(e.Dir, name) }

// ReadJSON decodes one of the entry's files.
func (e Entry) ReadJSON(name string, v any) error {
	data, err := os.ReadFile(e.Path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// WriteJSON is how a step stores what ReadJSON reads.
func WriteJSON(dir, name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), data, 0o644)
}

// Entry returns the output of the step whose inputs hash to key, calling build
// to fill dir if the cache has no sound copy. Of several builds that want the
// same entry, one makes it while the others wait.
func (c *Cache) Entry(ctx context.Context, kind, key string, build func(dir string) error) (Entry, error) {
	dir := filepath.Join(c.dir, layersDir, kind+"-"+key)
	turn := flock.New(dir + ".flock")
	if _, err := turn.TryLockContext(ctx, lockRetry); err != nil {
		return Entry{}, err
	}
	defer turn.Close()
	if entry, ok := load(dir); ok {
		touch(dir)
		return entry, nil
	}
	temp, err := c.TempDir(kind)
	if err != nil {
		return Entry{}, err
	}
	if err := build(temp); err != nil {
		return Entry{}, err
	}
	files, err := sumFiles(temp, digest.File)
	if err != nil {
		return Entry{}, err
	}
	if err := WriteJSON(temp, sumsFile, files); err != nil {
		return Entry{}, err
	}
	checks, err := sumFiles(temp, crcOf)
	if err != nil {
		return Entry{}, err
	}
	if err := WriteJSON(temp, checkFile, checks); err != nil {
		return Entry{}, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return Entry{}, err
	}
	return Entry{Dir: dir, Files: files}, os.Rename(temp, dir)
}

func load(dir string) (Entry, bool) {
	entry := Entry{Dir: dir, Reused: true}
	var want map[string]uint32
	if entry.ReadJSON(sumsFile, &entry.Files) != nil || entry.ReadJSON(checkFile, &want) != nil {
		return Entry{}, false
	}
	found, err := sumFiles(dir, crcOf)
	return entry, err == nil && len(entry.Files) > 0 && maps.Equal(found, want)
}

func sumFiles[S any](dir string, sum func(path string) (S, error)) (map[string]S, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string]S{}
	for _, entry := range entries {
		if entry.Name() == checkFile {
			continue
		}
		if files[entry.Name()], err = sum(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func crcOf(path string) (uint32, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	crc := crc32.NewIEEE()
	_, err = io.Copy(crc, f)
	return crc.Sum32(), err
}
