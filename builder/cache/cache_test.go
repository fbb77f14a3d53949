package cache

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/digest"
)

// use is one build: it opens the cache, and takes one download and one entry.
func use(t *testing.T, dir, content string, made *atomic.Int32) (download string, entry Entry) {
	t.Helper()
	c, err := Open(t.Context(), dir)
	if err != nil {
		t.Error(err)
		return "", Entry{}
	}
	defer c.Close()
	download, err = c.Download(digest.Bytes([]byte(content)).SHA256, func(f *os.File) error {
		_, err := f.WriteString(content)
		return err
	})
	entry, entryErr := c.Entry(t.Context(), "base", digest.Key(content), func(dir string) error {
		made.Add(1)
		return os.WriteFile(filepath.Join(dir, "layer"), []byte(content), 0o644)
	})
	if err := errors.Join(err, entryErr); err != nil {
		t.Error(err)
	}
	for _, path := range []string{download, entry.Path("layer")} {
		if got, err := os.ReadFile(path); string(got) != content {
			t.Errorf("%s holds %q, %v", path, got, err)
		}
	}
	return download, entry
}

func TestConcurrentBuildsMakeAnEntryOnce(t *testing.T) {
	dir := t.TempDir()
	var made atomic.Int32
	var builds sync.WaitGroup
	for range 8 {
		builds.Go(func() { use(t, dir, "a", &made) })
	}
	builds.Wait()
	if made.Load() != 1 {
		t.Errorf("made %d times", made.Load())
	}
}

func TestDamageHealsAndCopiesWork(t *testing.T) {
	dir := t.TempDir()
	var made atomic.Int32
	download, entry := use(t, dir, "a", &made)
	for i, path := range []string{entry.Path("layer"), entry.Path(sumsFile), entry.Path(checkFile)} {
		testenv.Must(t, errors.Join(os.WriteFile(download, []byte("b"), 0o644), os.WriteFile(path, []byte("b"), 0o644)))
		if _, again := use(t, dir, "a", &made); again.Reused || made.Load() != int32(i)+2 {
			t.Errorf("a damaged %s was reused", path)
		}
	}
	restored := filepath.Join(t.TempDir(), "restored")
	testenv.Must(t, os.CopyFS(restored, os.DirFS(dir)))
	if _, again := use(t, restored, "a", &made); !again.Reused {
		t.Error("a restored cache was not used")
	}
}

func TestFailedStepLeavesNoEntry(t *testing.T) {
	dir := t.TempDir()
	c, err := Open(t.Context(), dir)
	testenv.Must(t, err)
	_, err = c.Entry(t.Context(), "base", digest.Key("a"), func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "layer"), nil, 0o644), errors.New("disk full"))
	})
	testenv.WantError(t, err, "disk full")
	c.Close()
	left, _ := os.ReadDir(filepath.Join(dir, workDir))
	if info, _ := Stat(dir); info.Layers.Count != 0 || len(left) != 0 {
		t.Errorf("left %+v and %v", info, left)
	}
}

func TestOnlyAbandonedWorkIsSwept(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"work/routerd-iso-123/half": "x"})
	running, err := Open(t.Context(), dir)
	testenv.Must(t, err)
	defer running.Close()
	use(t, dir, "a", new(atomic.Int32))
	if left, _ := filepath.Glob(dir + "/work/*"); len(left) != 1 || left[0] != running.work {
		t.Errorf("left %v, want only %s", left, running.work)
	}
}

func TestPrune(t *testing.T) {
	dir := t.TempDir()
	var made atomic.Int32
	long := time.Now().Add(-48 * time.Hour)
	for _, content := range []string{"old", "used"} {
		download, entry := use(t, dir, content, &made)
		testenv.Must(t, errors.Join(os.Chtimes(download, long, long), os.Chtimes(entry.Dir, long, long)))
	}
	use(t, dir, "used", &made)
	removed, err := Prune(t.Context(), dir, time.Now().Add(-time.Hour))
	testenv.Must(t, err)
	left, err := Stat(dir)
	if err != nil || removed.Downloads != (Usage{1, 3}) || removed.Layers.Count != 1 || left.Downloads != (Usage{1, 4}) || left.Layers.Count != 1 {
		t.Errorf("removed %+v, left %+v, %v", removed, left, err)
	}
	_, err = Prune(t.Context(), testenv.WriteFiles(t, t.TempDir(), map[string]string{"downloads/thesis.pdf": "x"}), time.Now())
	testenv.WantError(t, err, "not a routerd-iso cache")
}

func TestUsersOwnFilesStay(t *testing.T) {
	own := map[string]string{"work/thesis/draft": "x", "work/2026/draft": "x", "downloads/thesis.pdf": "x", "layers/a.xcf": "x", "locks/door.json": "x"}
	dir := testenv.WriteFiles(t, t.TempDir(), own)
	use(t, dir, "a", new(atomic.Int32))
	removed, err := Prune(t.Context(), dir, time.Now().Add(time.Hour))
	if err != nil || removed.Downloads.Count != 1 || removed.Layers.Count != 1 || removed.Locks.Count != 0 {
		t.Errorf("removed %+v, %v", removed, err)
	}
	for name := range own {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
}
