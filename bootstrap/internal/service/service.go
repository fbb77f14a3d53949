// Package service asks systemd how a service fares.
package service

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// A service is failing after this many exits within the window, or when it has been down for too long.
	exitLimit = 3
	window    = 3 * time.Minute
	downLimit = 20 * time.Second
	// calm is the least that it must then stay up.
	calm = 20 * time.Second
)

// Watch tells whether one service stays up, from looks at it that may be any time apart.
type Watch struct {
	// running is the id of the run that was last seen, if the service was up.
	running   string
	restarts  int
	exits     []time.Time
	downSince time.Time
}

// Failing takes a look. While one run lasts that costs no process.
func (w *Watch) Failing(ctx context.Context, unit string) bool {
	id, _ := os.Readlink("/run/systemd/units/invocation:" + unit)
	state, restarts := "running", w.restarts
	if id == "" || id != w.running {
		state, restarts = Show(ctx, unit)
	}
	if w.running = ""; state == "running" {
		w.running = id
	}
	return w.see(time.Now(), state, restarts)
}

// see takes no state as no evidence.
func (w *Watch) see(now time.Time, state string, restarts int) bool {
	if state == "" {
		return false
	}
	if restarts < w.restarts {
		w.exits, w.restarts = nil, 0 // It has been started anew.
	}
	for range min(restarts-w.restarts, exitLimit) {
		w.exits = append(w.exits, now)
	}
	w.restarts = restarts
	w.exits = slices.DeleteFunc(w.exits, func(at time.Time) bool { return now.Sub(at) > window })
	down := state == "failed" || strings.HasPrefix(state, "dead") || strings.HasPrefix(state, "auto-restart")
	if !down {
		w.downSince = time.Time{}
	} else if w.downSince.IsZero() {
		w.downSince = now
	}
	if n := len(w.exits); n >= exitLimit {
		// It has healed when it has outlived its last run well.
		if last := w.exits[n-1]; down || now.Sub(last) < max(calm, 2*last.Sub(w.exits[n-2])) {
			return true
		}
	}
	return state == "failed" || down && now.Sub(w.downSince) >= downLimit
}

// Show returns a service's SubState and count of restarts, or nothing if systemctl does not answer.
func Show(ctx context.Context, unit string) (state string, restarts int) {
	for property := range strings.FieldsSeq(output(ctx, "systemctl", "show", "--property=SubState,NRestarts", unit)) {
		switch name, value, _ := strings.Cut(property, "="); name {
		case "SubState":
			state = value
		case "NRestarts":
			restarts, _ = strconv.Atoi(value)
		}
	}
	return state, restarts
}

// ProcessorTime returns how much a service has used since its start, or 0 if it is not running.
func ProcessorTime(root, unit string) time.Duration {
	var microseconds int64
	stat, _ := os.ReadFile(filepath.Join(root, "sys/fs/cgroup/system.slice", unit, "cpu.stat"))
	_, _ = fmt.Sscanf(string(stat), "usage_usec %d", &microseconds)
	return time.Duration(microseconds) * time.Microsecond
}

// LastWords returns the last line that a service has logged in this boot.
func LastWords(ctx context.Context, unit string) string {
	return output(ctx, "journalctl", "--boot", "--quiet", "--output=cat", "--lines=1", "_SYSTEMD_UNIT="+unit)
}

func output(ctx context.Context, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, program, args...).Output()
	return string(out)
}
