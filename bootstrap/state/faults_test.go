package state

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

func hooked(hook func(step, path string, change func() error) error) writer {
	return writer{atomicfile.Steps{Hook: hook}}
}

// unsynced skips fsync, which only takes time in a test.
var unsynced = hooked(func(step, _ string, change func() error) error {
	if step == "sync" {
		return nil
	}
	return change()
})

// atEveryStep calls try once for each step that it takes and each way to fail:
// an error in that step alone, and a cut, after which nothing more is done. A
// failed write leaves a torn file.
func atEveryStep(t *testing.T, try func(t *testing.T, w writer)) {
	for _, fault := range []string{"error", "cut"} {
		for failAt, steps := 1, 1; failAt <= steps; failAt++ {
			steps = 0
			t.Run(fmt.Sprintf("%s at step %d", fault, failAt), func(t *testing.T) {
				try(t, hooked(func(step, path string, change func() error) error {
					if steps++; steps < failAt || steps > failAt && fault == "error" {
						return unsynced.Do(step, path, change)
					}
					if step == "write" && steps == failAt {
						must(t, os.WriteFile(path, []byte("torn"), 0o600))
					}
					return syscall.EIO
				}))
			})
			if failAt == 1 && steps == 0 {
				t.Fatal("no step was taken")
			}
		}
	}
}

func TestSavingAConfigGivesTheOldOrTheNew(t *testing.T) {
	old, fresh := node("a").Config, node("new").Config
	atEveryStep(t, func(t *testing.T, w writer) {
		dir := usedDisk(t, "a")
		d, err := open(dir, w)
		must(t, err)
		err = d.SaveConfig(*fresh)
		if got := readAs(t, dir, "").Config; err == nil || !cmp.Equal(got, old) {
			same(t, fresh, got)
		}
		d.w = unsynced
		must(t, d.SaveConfig(*node("next").Config))
		same(t, node("next").Config, readAs(t, dir, "").Config)
		same(t, false, strings.Contains(dump(t, dir), atomicfile.StagingPrefix))
	})
}

func TestAChangeOfOwnerLosesAndMixesNothing(t *testing.T) {
	atEveryStep(t, func(t *testing.T, w writer) {
		dir := usedDisk(t, "b", "a")
		save(t, dir, w, node("b"))
		owner := readAs(t, dir, "")
		same(t, node(owner.Identity.Hostname), owner)
		for _, name := range []string{"a", "b"} {
			same(t, node(name).Config, readAs(t, dir, name).Config)
			d, err := open(dir, unsynced)
			must(t, err)
			must(t, d.Claim(node(name).Identity).Err())
			same(t, node(name), readAs(t, dir, ""))
			db, _ := os.ReadFile(filepath.Join(dir, "routerd.db"))
			same(t, name, string(db))
		}
	})
}

// A real cut also loses whatever was not synced, which no injected error shows.
func TestEverythingIsSyncedBeforeItCounts(t *testing.T) {
	var dirty []string
	exchanges := 0
	w := hooked(func(step, path string, change func() error) error {
		switch step {
		case "write":
			dirty = append(dirty, path, filepath.Dir(path))
		case "rename":
			dirty = append(dirty, filepath.Dir(path))
		case "sync":
			dirty = slices.DeleteFunc(dirty, func(p string) bool { return p == path })
		case "exchange":
			exchanges++
			if slices.ContainsFunc(dirty, func(p string) bool { return p != filepath.Dir(path) }) {
				t.Errorf("%s takes effect before %q is on the disk", path, dirty)
			}
			dirty = append(dirty, filepath.Dir(path))
		case "remove":
			if strings.Contains(path, atomicfile.StagingPrefix) && len(dirty) > 0 {
				t.Errorf("the old content goes before %q is on the disk", dirty)
			}
		}
		return unsynced.Do(step, path, change)
	})
	save(t, usedDisk(t, "a"), w, node("b"))
	same(t, 4, exchanges)
	same(t, 0, len(dirty))
}
