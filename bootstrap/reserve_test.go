package bootstrap

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/state"
)

func TestAFullDiskGivesUpItsReserve(t *testing.T) {
	const mib, total = 1 << 20, 32 << 20
	r := provenRig(t, "")
	reserve := func() int64 {
		info, err := os.Stat(filepath.Join(r.disk, state.ReserveFile))
		if err != nil {
			return 0
		}
		return info.Size()
	}
	var used int64
	r.statfs = func(_ string, disk *unix.Statfs_t) error {
		*disk = unix.Statfs_t{Bsize: 1, Blocks: total, Bavail: uint64(total - used - reserve())}
		return nil
	}
	for _, step := range []struct {
		what          string
		used, reserve int64
		problems      string
	}{
		{"a crowded disk that never had a reserve", 29 * mib, 0, ""},
		{"with room", 10 * mib, 4 * mib, ""},
		{"with just enough beside the reserve", 27 * mib, 4 * mib, ""},
		{"full", 28 * mib, 0, "state_full"},
		{"with too little freed to last", 27 * mib, 0, "state_full"},
		{"with enough freed", 26 * mib, 4 * mib, ""},
	} {
		used = step.used
		r.pass(time.Minute)
		if got := reserve(); got != step.reserve || codes(r.status()) != step.problems {
			t.Fatalf("%s: want a reserve of %d and the problems %q, got %d and:\n%s", step.what, step.reserve, step.problems, got, r.status().Text())
		}
	}
}
