package bootstrap

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

const (
	// timeFile, on the state disk, holds the last known time.
	timeFile = "last-known-time"
	chronyc  = "/usr/bin/chronyc"
)

// readClock returns the date and time, and whether a time server vouches for them.
func readClock() (now time.Time, synced bool) {
	state, err := unix.Adjtimex(new(unix.Timex))
	return time.Now().Round(0), err == nil && state != unix.TIME_ERROR
}

// date is readClock, on the host.
func (h *Host) date() (now time.Time, synced bool) {
	if h.calendar != nil {
		return h.calendar()
	}
	return time.Now(), false
}

// raiseClock moves a clock without a battery up to a time that is known to have
// passed, where certificates have a chance of being valid.
func (o *observer) raiseClock(f *decide.Facts, past time.Time, what string) {
	if !past.After(f.Time.Kept) {
		return
	}
	f.Time = decide.Time{Kept: past, Known: past, At: o.host.now()}
	if now, synced := o.host.date(); now.Before(past) && !synced {
		f.Notes.Set("clock", failure("set the clock", o.host.SetClock(past))...)
		o.host.Log.Printf("the clock was behind %s, %s", what, past.Format(time.RFC3339))
	}
}

// lastKnownTime is zero if the disk has none that can be read.
func (d *stateDisk) lastKnownTime() (known time.Time) {
	if d.files != nil {
		text, _ := fs.ReadFile(d.files, timeFile)
		known, _ = time.Parse(time.RFC3339, strings.TrimSpace(string(text)))
	}
	return known
}

// keepTime does not repeat a write that failed: the disk's own problem is in the status, and a later time will come.
func (a *applier) keepTime(_ context.Context, f *decide.Facts, d decide.Desired) bool {
	if d.KeepTime.IsZero() || d.KeepTime.Equal(f.Time.Kept) || a.disk.writable == nil || a.claim.value == nil {
		return false
	}
	f.Time.Kept = d.KeepTime
	text := d.KeepTime.UTC().Format(time.RFC3339) + "\n"
	if err := atomicfile.Write(filepath.Join(a.disk.dir, timeFile), []byte(text), 0o600, atomicfile.Durable); err != nil {
		a.host.Log.Printf("cannot save the time: %v", err)
	}
	return true
}

// patientClient is for the first attempt at a seed or a config, which the boot waits for.
func (o *observer) patientClient(ctx context.Context) *fetch.Client {
	return &fetch.Client{Patience: o.host.Limits.Fetch, TLS: o.host.trust, OnRetry: func(err error, pause time.Duration) {
		o.host.Log.Printf("%v; trying again in %v", err, pause.Round(time.Millisecond))
		if errors.Is(err, web.ErrClock) {
			o.firstSync.Do(func() { o.awaitSync(ctx) })
		}
	}}
}

// awaitSync gives chrony its chance to set the clock.
func (o *observer) awaitSync(ctx context.Context) {
	if o.hurryChrony(ctx) && !network.Await(ctx, o.host.Limits.Clock, o.isSynced) {
		o.host.Log.Printf("no time server has set the clock after %v", o.host.Limits.Clock)
	}
}

func (o *observer) isSynced() bool {
	_, synced := o.host.date()
	return synced
}

// hurryChrony has chrony ask its servers now, and reports whether there was cause to. Left alone, it takes half a
// minute to look up names again, and a quarter of an hour to trust a server that did not answer at first.
// A retry calls it too: the time servers may have been down with the rest, and a certificate needs the time.
func (o *observer) hurryChrony(ctx context.Context) bool {
	if o.isSynced() || !o.host.has(chronyc) {
		return false
	}
	// If chrony has yet to start, this fails, and is not needed.
	_ = o.host.Run(ctx, chronyc, "-m", "online", "burst 4/8")
	return true
}
