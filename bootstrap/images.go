package bootstrap

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/upgrade"
)

// images is the node's hand on the slots of the disk that it is installed on.
type images struct {
	host    *Host
	errands *errands
	written step[bootenv.Env]
	// rebooting says that systemd has been told.
	rebooting bool
}

// slotDisk returns the path of that disk, and the slot that runs. Both are empty if the node is not installed.
func (h *Host) slotDisk() (string, bootenv.Slot) {
	place := medium.ReadPlace(h.Root)
	if place.Slot == "" {
		return "", ""
	}
	return h.path("/dev/" + place.Disk), place.Slot
}

func (m *images) read(f *decide.Facts) {
	path, running := m.host.slotDisk()
	if running == "" {
		return
	}
	var env bootenv.Env
	disk, err := os.Open(path)
	if err == nil {
		defer disk.Close()
		env, err = bootenv.Read(disk)
	}
	if f.Notes.Set("slots", failure("read the boot disk", err)...); err == nil {
		f.Slots.Running, f.Slots.Env = running, env
	}
}

// boot gives up a trial that GRUB has not begun, or the node would reboot for it for ever.
func (m *images) boot(f *decide.Facts) {
	if m.read(f); f.Slots.Env.Next != "" {
		err := m.change(f, func(env *bootenv.Env) {
			env.Next, env.Why = "", "GRUB cannot write to this disk, and so did not try it"
		})
		f.Notes.Set("slots", failure("change the boot order", err)...)
		f.Slots.Env.Next = ""
	}
}

func (m *images) change(f *decide.Facts, change func(*bootenv.Env)) error {
	path, _ := m.host.slotDisk()
	disk, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer disk.Close()
	if err := bootenv.Update(disk, change); err != nil {
		return err
	}
	m.read(f)
	return nil
}

// apply makes the boot order that of Desired, and then reboots if that is wanted.
func (m *images) apply(ctx context.Context, f *decide.Facts, d decide.Desired) (changed bool) {
	if d.Env == f.Slots.Env {
		m.written = step[bootenv.Env]{}
	} else {
		changed = m.written.ensure(f, "boot order", d.Env, func(env bootenv.Env) diag.List {
			err := m.change(f, func(old *bootenv.Env) { *old = env })
			if err == nil && env.Default == f.Slots.Running {
				err = bootenv.EndTrial(m.host.Root)
			}
			return failure("change the boot order", err)
		})
	}
	if d.Reboot && !m.rebooting {
		m.host.Log.Print(strings.TrimSuffix("rebooting to change the image: "+d.Env.Why, ": "))
		err := m.host.Run(ctx, "systemctl", "--no-block", "reboot")
		f.Notes.Set("reboot", failure("reboot", err)...)
		m.rebooting = err == nil
	}
	return changed
}

// follow fetches the image of the node's order.
func (m *images) follow(f *decide.Facts) {
	image := f.Record.Order.Image
	m.stage(f, upgrade.Request{From: image.URL, SHA256: image.SHA256, Ordered: true}, 0, func(f *decide.Facts, _ upgrade.Result, err error) {
		if f.Slots.Failed, f.Slots.Again = "", 0; err == nil {
			return
		}
		f.Slots.Failed, f.Slots.Problem = image.SHA256, failure("upgrade", err)[0]
		if f.Slots.Problem.Code == code.FetchFailed {
			f.Slots.Again = f.Now + spread(12*m.host.Limits.Retry)
		}
	})
}

// stage writes an image in the background, and calls done on the loop's goroutine.
func (m *images) stage(f *decide.Facts, r upgrade.Request, proveWithin time.Duration, done func(*decide.Facts, upgrade.Result, error)) {
	path, running := m.host.slotDisk()
	node := upgrade.Node{Disk: path, Running: running, Image: f.Image, ID: f.ImageID, Patience: m.host.Limits.Fetch}
	try := f.TryIdleSlot(proveWithin)
	kept := m.host.keepEmbeddedSeed(f)
	f.Slots.Writing = true
	m.errands.start("image", func(ctx context.Context, _ func(news)) news {
		result, err := upgrade.Result{}, kept
		if err == nil {
			result, err = node.Stage(ctx, r, try)
		}
		if err == nil {
			m.host.Log.Printf("the image %s is in slot %s; %d of its %d bytes were downloaded", result.Release, result.Slot, result.Downloaded, result.Size)
		}
		return func(f *decide.Facts) {
			f.Slots.Writing = false
			m.read(f)
			done(f, result, err)
		}
	})
}
