package atomicfile

import (
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// wantOnly fails unless dir holds nothing but "out", with that content.
func wantOnly(t *testing.T, dir, want string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	if got, _ := os.ReadFile(dir + "/out"); string(got) != want || len(entries) != 1 {
		t.Errorf("out holds %q among %v, want %q alone", got, entries, want)
	}
}

func TestWriteGivesTheExactMode(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	for mode, d := range map[fs.FileMode]Durability{0o644: Durable, 0o400: Cached} {
		testenv.Must(t, Write(dir+"/out", []byte(mode.String()), mode, d))
		wantOnly(t, dir, mode.String())
		if info, err := os.Stat(dir + "/out"); err != nil || info.Mode() != mode {
			t.Errorf("got %v, %v, want the mode %v", info, err, mode)
		}
	}
}

func TestOnlyCommitReplaces(t *testing.T) {
	for name, create := range map[string]func(dir string) (*File, error){
		"unnamed": func(dir string) (*File, error) { return Create(dir+"/out", 0o600) },
		"named":   func(dir string) (*File, error) { return CreateIn(dir, dir+"/out", 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"out": "old"})
			for _, want := range []string{"old", "new"} {
				f, err := create(dir)
				testenv.Must(t, err)
				testenv.Must(t, os.WriteFile(f.TempPath(), []byte("new"), 0))
				if want == "new" {
					testenv.Must(t, f.Commit(Durable))
				}
				f.Discard()
				wantOnly(t, dir, want)
			}
		})
	}
}

func TestAFailureNamesThePathAndLeavesNothing(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"out/kept": "kept"})
	testenv.WantError(t, Write(dir+"/out", nil, 0o600, Cached), "write "+dir+"/out: file exists")
	testenv.WantError(t, Symlink("kept", dir+"/out"), "write "+dir+"/out: file exists")
	testenv.WantError(t, Write(dir+"/no/out", nil, 0o600, Cached), "write "+dir+"/no/out: no such file")
	wantOnly(t, dir, "")
}

func TestALinkIsReplacedAndNotFollowed(t *testing.T) {
	dir, other := t.TempDir(), testenv.WriteFiles(t, t.TempDir(), map[string]string{"out": "other"})
	testenv.Must(t, Symlink("nowhere", dir+"/out"))
	testenv.Must(t, Symlink(other+"/out", dir+"/out"))
	wantOnly(t, dir, "other")
	testenv.Must(t, Write(dir+"/out", []byte("own"), 0o600, Cached))
	wantOnly(t, dir, "own")
	wantOnly(t, other, "other")
}

func TestAReaderSeesOneWritersWholeFile(t *testing.T) {
	const size = 64 << 10
	path := t.TempDir() + "/out"
	var writers sync.WaitGroup
	for _, letter := range []string{"a", "b", "c"} {
		writers.Go(func() {
			for range 50 {
				if err := Write(path, []byte(strings.Repeat(letter, size)), 0o600, Cached); err != nil {
					t.Error(err)
				}
				if got, err := os.ReadFile(path); len(got) != size || strings.Count(string(got), string(got[0])) != size {
					t.Errorf("read %d bytes, not one writer's %d: %v", len(got), size, err)
				}
			}
		})
	}
	writers.Wait()
}
