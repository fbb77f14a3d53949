package bootstrap

import (
	"context"
	"errors"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// claim is what the state disk records of the node's identity.
type claim struct {
	name     string
	identity state.Identity
	habits   plan.Habits
	hostKeys []state.File
}

func (a *applier) claimFor(f *decide.Facts, d decide.Desired) claim {
	return claim{f.Name(), d.Keep, d.Identity.Habits, a.hostKeys.Files}
}

// claimDisk makes the state disk this node's, and has the journal kept there.
func (a *applier) claimDisk(ctx context.Context, f *decide.Facts, d decide.Desired) bool {
	before := a.claim.value
	return d.Final && a.disk.writable != nil && a.claim.ensure(f, "claim", a.claimFor(f, d), func(c claim) diag.List {
		// The journal and all else is about to be set aside if the node has turned out to be another.
		renamed := before != nil && !decide.SameNode(before.name, c.name)
		if renamed {
			a.keep = step[keepsake]{}
			_ = a.host.Run(ctx, "systemctl", "stop", journalUnit) // At worst its next lines go to the other node's folder.
		}
		problems := a.disk.writable.Claim(c.identity)
		if a.disk.writable.Foreign() {
			return append(problems, a.disk.giveUp()...)
		}
		if before == nil || renamed {
			_ = a.host.Run(ctx, "systemctl", "--no-block", "start", journalUnit) // An overlay may have masked it.
		}
		return append(problems, a.disk.saveLogin(c)...)
	})
}

func (d *stateDisk) saveLogin(c claim) diag.List {
	if err := d.writable.SaveHostKeys(c.hostKeys); err != nil {
		return failure("save the SSH host keys", err)
	}
	return failure("save the node's settings on the state disk", d.saveHabits(c.habits))
}

// keepsake is what the state disk holds of the node's config.
type keepsake struct {
	proven, previous *state.Validated
	order            []byte
	uplinkMAC        string
}

func keepsakeFor(f *decide.Facts, d decide.Desired) keepsake {
	r := d.Record
	wanted := keepsake{proven: r.Proven.Validated(), previous: r.Previous.Validated()}
	if r.Order != nil {
		wanted.order = r.Order.Raw
	}
	if i := slices.IndexFunc(f.Wiring.Cards, func(card netconfig.NIC) bool { return card.Name == f.Uplink }); i >= 0 && len(f.Wiring.Cards) > 1 {
		wanted.uplinkMAC = f.Wiring.Cards[i].MAC
	}
	return wanted
}

func (a *applier) keepConfigs(_ context.Context, f *decide.Facts, d decide.Desired) bool {
	if a.disk.writable == nil || a.claim.value == nil || !decide.SameNode(a.claim.value.name, f.Name()) {
		return false
	}
	// What was read from the disk and has not run since stays as it is, even if it was edited by hand.
	return a.keep.ensure(f, "keep", keepsakeFor(f, d), func(k keepsake) diag.List { return a.disk.saveConfigs(k, d.Record.Accepted) })
}

// saveConfigs saves the earlier config first, so that a power cut loses neither.
func (d *stateDisk) saveConfigs(k keepsake, configsToo bool) diag.List {
	var errs []error
	if k.order != nil {
		errs = append(errs, d.writable.SaveOrder(k.order))
	}
	if k.previous != nil && configsToo {
		errs = append(errs, d.writable.SavePrevious(*k.previous))
	}
	if k.proven != nil && configsToo {
		errs = append(errs, d.writable.SaveConfig(*k.proven))
	}
	if k.uplinkMAC != "" {
		errs = append(errs, d.writable.SaveUplink(k.uplinkMAC))
	}
	return failure("save the config", errors.Join(errs...))
}
