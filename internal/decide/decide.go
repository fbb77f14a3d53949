// Package decide is the node's mind: a function from Facts to Desired, which touches
// nothing. A node goes round it for as long as it runs, and explain runs it at the desk.
package decide

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
)

// Desired is what the machine is to be now.
type Desired struct {
	// Identity is that of the Facts with the keys of the newest order, and Keep likewise.
	Identity *plan.Identity
	Keep     state.Identity
	// Open says that the name and keys are to be installed, and sshd and the consoles to run.
	Open      bool
	Autologin bool
	// Final says that the identity is no stand-in for a seed that is still awaited, and is to be saved.
	Final    bool
	Profiles []netconfig.Profile
	// DNS and Domains belong to no link. The generated config has no place for them.
	DNS     []netip.Addr
	Domains []string
	// Prepare, if set, is the seed whose bootcmd, write_files and users are to be applied now.
	// Script is the same for its packages, runcmd and scripts.
	Prepare, Script *Document
	// Packages asks for another attempt at those that failed in other Circumstances.
	Packages      bool
	Circumstances string
	// Record has the proven configs to keep, and the Run to put into effect.
	Record Record
	// Change is nil if that Run is in effect already.
	Change *Change
	// Env is the boot order of an installed node, and Reboot says to act on it now.
	Env    bootenv.Env
	Reboot bool
	// KeepTime, unless zero, is to be saved as the last known time.
	KeepTime time.Time
	Ask      Ask

	Status status.Status
	// Verdict is "" until it is in, and changes when it is worth telling again.
	Verdict string
	// Wake is when to decide again though nothing has happened, or 0.
	Wake time.Duration
}

// Ask is what the node is to find out, or tell, in the background.
type Ask struct{ Seed, Offer, Fallback, Azure, Health, Image bool }

// Decide works out what the node is to be. It leaves f as it is.
func Decide(f Facts) Desired {
	d := Desired{Record: f.Record}
	d.identity(&f)
	d.Record.judge(&f)
	if d.prepared(&f) {
		d.config(&f)
	}
	d.Profiles = d.network(&f)
	d.change(&f)
	d.checks(&f)
	d.operatorPart(&f)
	d.image(&f)
	d.keepTime(&f)
	d.status(&f)
	return d
}

// due reports whether a time has come, and if not sees to it that the node wakes then.
func (d *Desired) due(f *Facts, at time.Duration) bool {
	if at > f.Now && (d.Wake == 0 || at < d.Wake) {
		d.Wake = at
	}
	return at <= f.Now
}

func (d *Desired) identity(f *Facts) {
	id := f.Identity
	d.Keep = f.Keep
	rootIsShut := id.Config.DisableRoot && cmp.Or(id.Config.DefaultUser.Name, f.Image.LoginUser, "root") == "root"
	if o := f.Record.Order; o != nil && o.SSHAuthorizedKeys != nil && !rootIsShut {
		id = new(*id)
		id.Keys, id.Config.AuthorizedKeys, id.Config.DefaultUser.AuthorizedKeys = o.SSHAuthorizedKeys, nil, nil
		d.Keep.AuthorizedKeys = id.Keys
	}
	d.Identity = id
	d.Ask.Seed = f.Seed.Missing && d.due(f, f.Seed.Again)
	d.Final = !f.Seed.Awaited || f.Seed.Tries > 0
	// A slow seed lets the operator in meanwhile, with the keys on the node's disks.
	d.Open = d.Final || d.due(f, f.Seed.Since+f.Limits.SSHDelay)
	d.Autologin = f.Autologin && d.Final && (!id.Habits.LockConsole || id.NeedsConsole)
	d.Ask.Azure = f.OnAzure && d.Final
}

// prepared reports whether all that comes before the config is done. A seed's commands
// run once a boot, unless the one before had none to speak of.
func (d *Desired) prepared(f *Facts) bool {
	if f.Seed.Awaited {
		return f.Done.Prepared != nil // A refresh must not hold up a rollback.
	}
	if done := f.Done.Prepared; done == nil || done.Empty && done.Digest != f.Seed.Digest {
		d.Prepare = &Document{Digest: f.Seed.Digest, Empty: f.Identity.UserData.SHA256 == nil}
	}
	return d.Prepare == nil
}

func (d *Desired) config(f *Facts) {
	switch run := d.Record.Run; {
	case f.Offer == nil:
		d.Ask.Offer = true
	case f.Offer.Unpolled:
		d.Ask.Offer = run != nil && (run.Settled || f.underway(run) && run.Checked != 0)
	default:
		// Between two configs, and until the lease is back, a failure would hide the reason for the retry.
		d.Ask.Offer = f.Offer.Again != 0 && d.due(f, f.Offer.Again) && (run == nil || run.Settled || f.underway(run))
	}
	// Azure is first told over the bootstrap network, which is known to reach it.
	if config, known := d.choose(f); known && (!f.OnAzure || f.Done.AzureTold) {
		d.run(f, config)
	}
}

func (d *Desired) checks(f *Facts) {
	run := d.Record.Run
	if run == nil {
		return
	}
	if run.Routerd && run.Config.Generated {
		d.DNS, d.Domains = plan.Network{Config: f.Wiring.Seeded}.Resolver()
	}
	if local := d.Record.Local; local != nil && local.ConfirmBy != 0 {
		d.due(f, local.ConfirmBy)
	}
	pause := f.Limits.Poll
	if run.Settled {
		pause = f.Limits.Tick
	}
	d.Ask.Health = d.Change == nil && (run.Checked == 0 || (pause > 0 || !run.Settled) && d.due(f, run.Checked+pause))
}

// operatorPart starts the packages and scripts once routerd has set up the network, or has had its time.
func (d *Desired) operatorPart(f *Facts) {
	run, done := d.Record.Run, f.Done
	if run == nil || run.Checked == 0 || done.Operator.Busy || done.Prepared == nil {
		return
	}
	hasNetwork := f.underway(run) && (len(f.Addresses) > 0 || d.due(f, max(run.Answered, done.Handover.At)+f.Limits.Address))
	// A command that changed routerd's config would keep one that is about to pass from being proven.
	if !run.Settled && (!hasNetwork || run.Good != 0) {
		return
	}
	d.Circumstances = fmt.Sprint(run.Serial, f.Seed.Digest, f.retrying())
	if done.Scripted == nil || *done.Scripted != *done.Prepared {
		d.Script = done.Prepared
	} else {
		d.Packages = done.Operator.PackagesFailed != "" && done.Operator.PackagesFailed != d.Circumstances
	}
}
