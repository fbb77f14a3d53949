package cache

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/routerd-iso/routerd-iso/builder/digest"
)

const sumsFile = "sums.json"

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
	files, err := sumFiles(temp)
	if err != nil {
		return Entry{}, err
	}
	if err := WriteJSON(temp, sumsFile, files); err != nil {
		return Entry{}, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return Entry{}, err
	}
	return Entry{Dir: dir, Files: files}, os.Rename(temp, dir)
}

func load(dir string) (Entry, bool) {
	entry := Entry{Dir: dir, Reused: true}
	if err := entry.ReadJSON(sumsFile, &entry.Files); err != nil {
		return Entry{}, false
	}
	found, err := sumFiles(dir)
	return entry, err == nil && len(found) > 0 && maps.Equal(found, entry.Files)
}

func sumFiles(dir string) (map[string]digest.Sum, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string]digest.Sum{}
	for _, entry := range entries {
		if entry.Name() == sumsFile {
			continue
		}
		if files[entry.Name()], err = digest.File(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return files, nil
}
