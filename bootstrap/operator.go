package bootstrap

import (
	"context"
	"net/netip"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

func (a *applier) cloudConfig(f *decide.Facts, id *plan.Identity) *cloudconfig.Applier {
	return &cloudconfig.Applier{
		Root: a.host.Root, Run: a.host.RunCommand, Config: &id.Config, LoginUser: f.Image.LoginUser, Keys: id.Keys,
		Hostname: id.Hostname, InstanceID: id.InstanceID,
	}
}

// prepare applies bootcmd, write_files and users. A rescue does not repeat them.
func (a *applier) prepare(ctx context.Context, f *decide.Facts, d decide.Desired) bool {
	if d.Prepare == nil || d.Prepare == f.Done.Prepared {
		return false
	}
	f.Done.Prepared = d.Prepare
	a.remember(f)
	if len(d.Identity.Config.BootCmd) > 0 && f.Done.Handover.Config == nil {
		a.awaitStaticAddresses(ctx, f.Wiring.Seeded)
	}
	f.Notes.Set("early", a.cloudConfig(f, d.Identity).Early(ctx)...)
	return true
}

// awaitStaticAddresses waits for networkd, which sets them some time after it has taken the profiles.
// Leases are not waited for: a router's boot is not to hang on another machine.
func (a *applier) awaitStaticAddresses(ctx context.Context, seeded netconfig.Config) {
	allSet := func() bool {
		set := a.host.Addresses()
		lacking := func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() && set[p.Addr()] == "" }
		return !slices.ContainsFunc(seeded.Links, func(l netconfig.Link) bool { return slices.ContainsFunc(l.Addresses, lacking) })
	}
	if limit := a.host.Limits.Static; !network.Await(ctx, limit, allSet) {
		a.host.Log.Printf("running bootcmd, though a static address of the seed is not set after %v", limit)
	}
}

// startOperatorPart runs the packages and scripts in the background, so that they hold up
// nothing. Packages that failed are tried again. Scripts are not: that may not be safe.
func (a *applier) startOperatorPart(_ context.Context, f *decide.Facts, d decide.Desired) bool {
	if d.Script == nil && !d.Packages || f.Done.Operator.Busy {
		return false
	}
	if f.Done.Operator.Busy, f.Done.Operator.Since = true, f.Now; d.Script != nil {
		f.Done.Scripted = d.Script
	}
	part := a.cloudConfig(f, d.Identity)
	a.errands.start("operator", func(ctx context.Context, tell func(news)) news {
		packages := part.Packages(ctx)
		tell(func(f *decide.Facts) {
			f.Notes.Set("packages", packages...)
			if f.Done.Operator.PackagesFailed = ""; packages.HasErrors() {
				f.Done.Operator.PackagesFailed = d.Circumstances
			}
		})
		var scripts diag.List
		if d.Script != nil {
			scripts = part.Late(ctx)
		}
		return func(f *decide.Facts) {
			if f.Done.Operator.Busy = false; d.Script != nil {
				f.Notes.Set("operator", scripts...)
			}
			f.Done.Time("operator", f.Now-f.Done.Operator.Since)
		}
	})
	return true
}
