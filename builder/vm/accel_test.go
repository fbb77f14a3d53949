package vm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestProbeWantsTheTrialFinishedInTime(t *testing.T) {
	t.Parallel()
	testenv.Program(t, boards[amd64].program)
	for limit, want := range map[time.Duration]bool{time.Minute: true, time.Millisecond: false} {
		if got, err := probe(t.Context(), TCG, limit); got != want || err != nil {
			t.Errorf("within %v: got %v, %v", limit, got, err)
		}
	}
}

func TestVerdictLastsUntilTheHostRestarts(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	ask := func(trial, want bool) {
		t.Helper()
		if got, err := remembered(func() (bool, error) { return trial, nil }); got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	ask(false, false)
	ask(true, false)
	if err := os.WriteFile(filepath.Join(cache, "routerd-iso", "kvm-works"), []byte("1 another-boot false"), 0o644); err != nil {
		t.Fatal(err)
	}
	ask(true, true)
	ask(false, true)
}

func TestFlagBeatsEnvironment(t *testing.T) {
	t.Setenv(accelEnv, "kvm")
	for flag, want := range map[Accel]Accel{"": KVM, TCG: TCG} {
		if got, err := chooseAccel(t.Context(), Options{Accel: flag}); got != want {
			t.Errorf("with %q: got %q, %v", flag, got, err)
		}
	}
	t.Setenv(accelEnv, "fast")
	if _, err := chooseAccel(t.Context(), Options{}); err == nil || !strings.Contains(err.Error(), accelEnv) {
		t.Errorf("got %v", err)
	}
}
