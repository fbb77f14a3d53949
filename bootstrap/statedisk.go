package bootstrap

import (
	"errors"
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
)

// mountState makes the state disk available, as far as its condition allows.
// Whatever cannot be written stays off stateDir, where routerd then has RAM.
func (n *node) mountState(devices []blockdev.Device) diag.List {
	device, problems, found := chooseStateDisk(devices)
	if !found {
		return problems
	}
	if refusal := n.checkFormat(device); refusal != nil {
		return append(problems, refusal...)
	}
	err := n.Mount(device, n.path(stateDir))
	if errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) {
		if volumes := n.open([]blockdev.Device{device}, &problems, plan.StateLabel); len(volumes) > 0 {
			n.machine.State = volumes[0].Files
		}
		return append(problems, diag.Errorf(state.CodeReadOnly, "the state disk %s is write-protected, so nothing is saved", device.Path))
	} else if err != nil {
		return append(problems, corruptState(err))
	}
	n.Log.Printf("mounted %s at %s", device.Path, stateDir)
	n.machine.State = os.DirFS(n.path(stateDir))
	if n.stateDisk, err = state.Open(n.path(stateDir)); err != nil {
		return slices.Concat(problems, failure("open the state disk", err), n.giveUpState())
	}
	return problems
}

// giveUpState keeps routerd from starting on files that may be another node's.
func (n *node) giveUpState() diag.List {
	n.stateDisk, n.machine.State = nil, nil
	n.Log.Printf("going on without the state disk")
	return failure("unmount the state disk", n.Unmount(n.path(stateDir)))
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
func (n *node) checkFormat(device blockdev.Device) diag.List {
	files, release, err := device.Files(n.path(mountDir))
	if err != nil {
		// It may only need its journal replayed.
		return nil
	}
	defer release()
	if _, problems := state.Read(files); problems.Has(state.CodeNewer) {
		return problems
	}
	return nil
}

// saveHabits creates and removes empty files, which no power cut can leave half written.
func (n *node) saveHabits() error {
	dir, err := os.Open(n.path(stateDir))
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, wanted := range n.id.Habits.Files() {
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
