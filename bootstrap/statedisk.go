package bootstrap

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// stateDisk is the node's state disk, if it has one.
type stateDisk struct {
	host *Host
	// dir is where it is mounted.
	dir string
	// files is nil without one. writable is nil also if nothing can be saved on it.
	files    fs.FS
	writable *state.Disk
}

// mount makes the state disk available, as far as its condition allows.
// Whatever cannot be written stays off stateDir, where routerd then has RAM.
func (d *stateDisk) mount(f *decide.Facts, devices []blockdev.Device) {
	device, problems, found := chooseStateDisk(devices)
	if found {
		problems = append(problems, d.mountDevice(device)...)
	}
	f.Notes.Set("mount", problems...)
}

func (d *stateDisk) mountDevice(device blockdev.Device) diag.List {
	if refusal := d.checkFormat(device); refusal != nil {
		return refusal
	}
	err := d.host.Mount(device, d.dir)
	if errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) {
		d.files, _, _ = device.Files(d.host.path(mountDir)) // It stays open, and one problem says enough.
		return diag.List{diag.Errorf(state.CodeReadOnly, "the state disk %s is write-protected, so nothing is saved", device.Path)}
	} else if err != nil {
		return diag.List{corruptState(err)}
	}
	d.host.Log.Printf("mounted %s at %s", device.Path, stateDir)
	d.files = os.DirFS(d.dir)
	if d.writable, err = state.Open(d.dir); err != nil {
		return append(failure("open the state disk", err), d.giveUp()...)
	}
	if d.host.grow == nil {
		return nil
	}
	if err := d.host.grow(device, d.dir); err != nil {
		return diag.List{diag.Warningf(code.StepFailed, "cannot grow the state filesystem to its disk: %v", err)}
	}
	return nil
}

// resume takes up whatever an earlier process has mounted.
func (d *stateDisk) resume(writable bool) {
	if d.files = os.DirFS(d.dir); writable {
		d.writable, _ = state.Open(d.dir) // Without it nothing is saved.
	}
}

// giveUp keeps routerd from starting on files that may be another node's.
func (d *stateDisk) giveUp() diag.List {
	d.files, d.writable = nil, nil
	d.host.Log.Printf("going on without the state disk")
	return failure("unmount the state disk", d.host.Unmount(d.dir))
}

// chooseStateDisk prefers an attached disk to the image's own partition.
func chooseStateDisk(devices []blockdev.Device) (chosen blockdev.Device, problems diag.List, found bool) {
	var attached, own []blockdev.Device
	for _, device := range devices {
		switch {
		case !device.HasLabel(plan.StateLabel):
		case device.Type != media.Ext4:
			problems = append(problems, diag.Errorf(state.CodeCorrupt, "the state disk %s is %s, not ext4", device.Path, device.Type).
				WithHint("make one with routerd-iso seed state"))
		case device.OnBootDisk:
			own = append(own, device)
		default:
			attached = append(attached, device)
		}
	}
	if len(attached) > 1 {
		problems = append(problems, diag.Warningf(code.StateDiskIgnored, "there are %d state disks, and only %s is used", len(attached), attached[0].Path).
			WithHint("attach only one"))
	}
	if all := slices.Concat(attached, own); len(all) > 0 {
		return all[0], problems, true
	}
	return blockdev.Device{}, problems, false
}

// checkFormat looks before mounting for writing, which itself would change a disk of a newer format.
func (d *stateDisk) checkFormat(device blockdev.Device) diag.List {
	files, release, err := device.Files(d.host.path(mountDir))
	if err != nil {
		// It may only need its journal replayed.
		return nil
	}
	defer release()
	return state.CheckFormat(files)
}

// saveHabits creates and removes empty files, which no power cut can leave half written.
func (d *stateDisk) saveHabits(habits plan.Habits) error {
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, wanted := range habits.Files() {
		path := filepath.Join(dir.Name(), name)
		if _, missing := os.Stat(path); *wanted && missing != nil {
			err = errors.Join(err, os.WriteFile(path, nil, 0o600), dir.Sync())
		} else if !*wanted && missing == nil {
			err = errors.Join(err, os.Remove(path), dir.Sync())
		}
	}
	return err
}

func corruptState(err error) diag.Problem {
	return diag.Errorf(state.CodeCorrupt, "the state disk is not used: %v", err).WithHint("repair it with e2fsck, or replace it")
}
