package bootstrap

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

const (
	// minFree is the room below which routerd's database fails.
	minFree = 1 << 20
	// maxReserve is twice the size at which SQLite empties its log.
	maxReserve = 8 << 20
)

// space is the state disk's room, in bytes.
type space struct {
	free, total int64
	// reserve is the size of state.ReserveFile: 0 once it is spent, and -1 if there has been none.
	reserve  int64
	readOnly bool
}

func (d *stateDisk) space() (s space, known bool) {
	var disk unix.Statfs_t
	if d.writable == nil || d.host.statfs == nil || d.host.statfs(d.dir, &disk) != nil {
		return s, false
	}
	s = space{free: int64(disk.Bavail) * disk.Bsize, total: int64(disk.Blocks) * disk.Bsize, reserve: -1, readOnly: disk.Flags&unix.ST_RDONLY != 0}
	if disk.Files > 0 && disk.Ffree == 0 {
		s.free = 0
	}
	if info, err := os.Lstat(filepath.Join(d.dir, state.ReserveFile)); err == nil && info.Mode().IsRegular() {
		s.reserve = info.Size()
	}
	return s, true
}

// condition says whether the disk can still be written.
func (d *stateDisk) condition() diag.List {
	switch s, known := d.space(); {
	case !known:
	case s.readOnly:
		return diag.List{diag.Errorf(state.CodeReadOnly, "the state disk has turned read-only after an error").WithHint("check it with e2fsck, and reboot")}
	case s.free < minFree || s.reserve == 0:
		return diag.List{diag.Errorf(state.CodeFull, "the state disk is full").WithHint("free space in %s, or enlarge the disk", stateDir)}
	}
	return nil
}

// keepReserve holds some of the disk back, and gives it up when the rest is full: routerd
// does not start without room for its database. Neither happens before there is a config
// to run, so that what fills the disk early in a boot does not get the reserve too.
func (a *applier) keepReserve(_ context.Context, f *decide.Facts, d decide.Desired) bool {
	s, known := a.disk.space()
	if !known || s.readOnly || d.Record.Run == nil {
		return false
	}
	path := filepath.Join(a.disk.dir, state.ReserveFile)
	// An eighth is less than journald leaves free, so the journal does not grow into it.
	switch size := min(maxReserve, s.total/8); {
	case s.reserve > 0 && s.free < minFree:
		a.host.Log.Printf("giving up the state disk's reserve")
		return os.Truncate(path, 0) == nil
	case s.reserve <= 0 && s.free >= size+2*minFree && f.Done.Handover.Serial != 0 && f.Now >= a.nextReserve:
		err := atomicfile.Write(path, make([]byte, size), 0o600, atomicfile.Durable)
		if err != nil {
			a.host.Log.Printf("cannot make the state disk's reserve: %v", err)
			a.nextReserve = f.Now + time.Hour
		}
		return err == nil
	}
	return false
}
