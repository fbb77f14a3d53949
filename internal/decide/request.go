package decide

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// What the operator asks for on the node changes only the Record. The loop does the rest.

var errBooting = errors.New("the node has no config yet; wait for it with: routerd-bootstrap status --wait")

// Apply puts a local config on trial. With a time limit, it must also be confirmed.
func (f *Facts) Apply(config *Config, confirmWithin time.Duration) error {
	r := &f.Record
	if r.Run == nil {
		return errBooting
	}
	local, b := *config, *config.Bundle
	local.Bundle, local.WayBack = &b, ""
	local.Origin = status.Config{Source: status.FromLocal, SHA256: bundle.Digest(b.Config)}
	if r.Proven != nil {
		// The version goes on guarding against an older signed bundle.
		local.Overrides, b.Metadata.Version = cmp.Or(r.Proven.Overrides, r.Proven.ID), r.Proven.Bundle.Metadata.Version
	}
	if f.Offer != nil && f.Offer.Config != nil {
		local.Overrides = f.Offer.Config.ID
	}
	r.forget(func(c *Config) bool { return c.isLocal() || c.Is(config) })
	r.Local, r.Forced = &Local{Config: &local}, false
	if r.Epoch++; confirmWithin > 0 {
		r.Local.ConfirmBy = f.Now + confirmWithin
	}
	return nil
}

// Confirm lifts the time limit from a local config. It must still pass the checks.
func (f *Facts) Confirm() error {
	local := f.Record.Local
	if local == nil || local.ConfirmBy == 0 {
		return errors.New("no config is waiting to be confirmed")
	}
	f.Record.Local = &Local{Config: local.Config}
	return nil
}

// Rollback ends a trial, or else puts the config before the proven one on trial. That
// may be from the time of another image, so it must first be accepted by validate.
func (f *Facts) Rollback(validate func(*bundle.Bundle) error) error {
	switch r := &f.Record; {
	case r.Run == nil:
		return errBooting
	case r.Local != nil:
		r.Local = nil
		r.Epoch++
	case r.onTrial() && !r.Run.Config.isDefault():
		r.giveUp(r.Run.Config, Fault{Problem: diag.Errorf(code.ConfigRolledBack, "that was asked for on the node")})
		r.Epoch++
	case r.Previous == nil:
		return errors.New("there is no earlier proven config to go back to")
	default:
		if err := validate(r.Previous.Bundle); err != nil {
			return err
		}
		return f.Apply(r.Previous, 0)
	}
	return nil
}

// Refresh has the sources asked again. With force their config is given to routerd
// even if it has failed, is running already, or a local one stands in its place, and
// an image that has failed is forgotten.
func (f *Facts) Refresh(force bool) {
	r := &f.Record
	f.Offer = nil
	if r.forget(func(c *Config) bool { return force || c.isLocal() }); force {
		r.Local, r.Retried, r.Forced = nil, nil, true
		f.Slots.Failed, f.Slots.Forgiven = "", f.Slots.Env
		r.Epoch++
	}
}

func (r *Record) forget(which func(*Config) bool) {
	r.Failures = slices.DeleteFunc(slices.Clone(r.Failures), func(f Failure) bool { return which(f.Config) })
}
