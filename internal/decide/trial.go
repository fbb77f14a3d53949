package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// maxPause bounds how long the clock of a trial stands still for routerd's first pass,
// which takes minutes on an emulated or crowded processor.
const maxPause = 5 * time.Minute

// Record is what has become of the configs so far. Decide returns the next one.
type Record struct {
	// Proven is the last config that passed the checks, and Previous the one before it.
	Proven, Previous *Config
	// Accepted says that this image's routerd is known to accept Proven.
	Accepted bool
	// Local is a config that was applied on the node, until it is proven or given up.
	Local *Local
	// Failures are the configs that are not to be tried again.
	Failures []Failure
	// Retried holds the IDs of those that have had their second chance.
	Retried []string
	// Forced says that the source's config wins even over a local one. Epoch counts
	// the requests after which routerd is given its config again, changed or not.
	Forced bool
	Epoch  int
	Run    *Run
	// Order is the newest that the node has accepted.
	Order *order.Verified
}

// Local is the operator's own config.
type Local struct {
	Config *Config
	// ConfirmBy is when it is given up, or 0 if it needs no confirmation.
	ConfirmBy time.Duration
}

// Failure is a config that failed its trial.
type Failure struct {
	Config *Config
	Faults []Fault
	// Shared says that the config which the node went back to has had these faults too.
	Shared bool
}

// Run is one spell of one config in effect.
type Run struct {
	Serial, Epoch int
	// Config is nil if there is none that passed.
	Config *Config
	// Routerd is false where the bootstrap network stays instead.
	Routerd bool
	// Profiles are those that outlast the hand-over.
	Profiles []netconfig.Profile
	// Excused are the keys of the faults that the proven config had too.
	Excused []string

	Faults []Fault
	// Checked is the Health.At of the last round. Answered is when routerd first
	// answered, and Good since when every check has passed, or 0.
	Checked, Answered, Good time.Duration
	// Paused is how long the trial's clock has stood still.
	Paused time.Duration
	// Settled says that the verdict is in, and Passed that the checks have passed once.
	Settled, Passed bool
	// Down says that routerd does not stay up, so that the bootstrap network is back.
	Down bool
}

func (r *Record) onTrial() bool {
	return r.Run != nil && r.Run.Config != nil && !r.Run.Passed && !r.Run.Config.Is(r.Proven)
}

func (r *Record) failure(c *Config) int {
	return slices.IndexFunc(r.Failures, func(f Failure) bool { return f.Config.Is(c) })
}

// judge takes in the last round of checks, and commits the running config or gives it up.
func (r *Record) judge(f *Facts) {
	if r.Run == nil {
		return
	}
	run := new(*r.Run)
	if r.Run = run; f.Health.Serial == run.Serial && f.Health.At > run.Checked {
		run.takeIn(f, !run.Config.Is(r.Proven))
	}
	switch local := r.Local; {
	case local != nil && local.ConfirmBy != 0 && f.Now >= local.ConfirmBy:
		r.giveUp(local.Config, Fault{Problem: diag.Errorf(code.ConfigRolledBack, "it was not confirmed in time")})
	case run.Passed:
		r.commit()
	case r.onTrial() && r.lost():
		r.giveUp(run.Config, run.counted()...)
	case local != nil && local.ConfirmBy == 0 && run.Settled && run.Config.Is(local.Config) && f.offersOtherThan(local.Config.Overrides):
		r.Local = nil // One that never passes gives way as a proven one would.
	}
	r.reconsider()
}

func (r *Run) takeIn(f *Facts, isNew bool) {
	now, limits := f.Health.At, f.Limits
	if f.Health.Starting {
		r.Paused = min(r.Paused+now-max(r.Checked, f.Done.Handover.At), maxPause)
	}
	if r.Checked = now; f.Health.Report != nil {
		r.Answered = cmp.Or(r.Answered, now)
	}
	timeUp := now-f.Done.Handover.At-r.Paused >= cmp.Or(f.Identity.Config.ConfirmTimeout, limits.Confirm)
	r.noteFaults(f, timeUp)
	good := len(r.counted()) == 0 && (timeUp || f.underway(r)) && !f.Health.Drifted
	if r.Good = cmp.Or(r.Good, now); !good {
		r.Good = 0
	}
	needsTime := isNew && r.Routerd && !r.Config.isDefault() && now-r.Good < limits.Steady && !timeUp
	r.Passed = r.Passed || good && !needsTime
	r.Settled = r.Settled || r.Passed || timeUp || r.has(keyExiting)
}

// noteFaults replaces the faults with those of the last round, which keep their age.
func (r *Run) noteFaults(f *Facts, timeUp bool) {
	before, now := r.Faults, f.Health.At
	r.Faults = f.faults(r)
	for i := range r.Faults {
		fault := &r.Faults[i]
		if j := slices.IndexFunc(before, func(old Fault) bool { return old.Key == fault.Key }); j >= 0 {
			fault.Since, fault.Sure = before[j].Since, before[j].Sure
		}
		fault.Since = cmp.Or(fault.Since, now)
		known := fault.Key == keyExiting || slices.Contains(r.Excused, fault.Key)
		fault.Sure = fault.Sure || known || !r.Settled && timeUp || r.Settled && now-fault.Since >= f.Limits.Grace
	}
}

// counted returns the faults that speak against the config.
func (r *Run) counted() []Fault {
	return slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool { return slices.Contains(r.Excused, f.Key) })
}

func (r *Run) has(key string) bool {
	return slices.ContainsFunc(r.Faults, func(f Fault) bool { return f.Key == key })
}

// lost reports whether the config on trial has failed so that the node is better off without it.
func (r *Record) lost() bool {
	config := r.Run.Config
	return slices.ContainsFunc(r.Run.counted(), func(f Fault) bool {
		switch {
		case !f.Sure || !r.Run.Routerd && config.isDefault():
			return false
		case config.isDefault():
			// The generated config has an address wherever the bootstrap network would.
			return f.Key == keyNoAddress && !config.Generated
		}
		return f.fatal() || r.Proven != nil // Half a router beats none.
	})
}

func (r *Record) commit() {
	config, local := r.Run.Config, r.Local
	if config == nil || config.isDefault() || r.failure(config) >= 0 || r.Run.Epoch != r.Epoch || local != nil && local.ConfirmBy != 0 {
		return
	}
	if !config.Is(r.Proven) {
		r.Previous = r.Proven
	}
	r.Proven, r.Accepted, r.Local = config.kept(), true, nil
}

func (r *Record) giveUp(c *Config, faults ...Fault) {
	if r.Local != nil && r.Local.Config.Is(c) {
		r.Local = nil
	}
	if !c.Is(r.Proven) && r.failure(c) < 0 {
		r.Failures = append(slices.Clone(r.Failures), Failure{Config: c, Faults: faults})
	}
}

// reconsider gives a second chance to a config whose faults were not its own, since the one
// that the node went back to has them too. If they are fatal, it first waits for them to clear.
func (r *Record) reconsider() {
	run := r.Run
	if !run.Settled || run.Routerd && r.failure(run.Config) >= 0 {
		return
	}
	var stay []Failure
	for _, failure := range r.Failures {
		has := func(f Fault) bool { return run.has(f.Key) }
		all := !slices.ContainsFunc(failure.Faults, func(f Fault) bool { return !has(f) })
		failure.Shared = failure.Shared || all && !run.Passed
		ready := !slices.ContainsFunc(failure.Faults, func(f Fault) bool { return f.fatal() && has(f) })
		if id := failure.Config.ID; failure.Shared && ready && !slices.Contains(r.Retried, id) && !failure.Config.isLocal() {
			r.Retried = append(slices.Clone(r.Retried), id)
		} else {
			stay = append(stay, failure)
		}
	}
	r.Failures = stay
}
