package decide

import (
	"reflect"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// offered returns the sources' config, unless a local one stands in its place.
func (r *Record) offered(f *Facts) *Config {
	if f.Offer == nil || f.Offer.Config == nil {
		return nil
	}
	config := f.Offer.Config
	rejected := !r.Accepted && f.Fallback != nil && !f.Fallback.Config.Is(r.Proven)
	if r.Proven != nil && r.Proven.Overrides == config.ID && !r.Forced && !rejected && !config.Is(r.Proven) {
		return nil
	}
	return config
}

func (f *Facts) offersOtherThan(id string) bool {
	return f.Offer != nil && f.Offer.Config != nil && f.Offer.Config.ID != id
}

// choose returns the best config that has not failed, else the worst that has.
// known is false while that depends on a source which has not answered.
func (d *Desired) choose(f *Facts) (config *Config, known bool) {
	r := &d.Record
	switch offered := r.offered(f); {
	case r.Local != nil:
		return r.Local.Config, true
	case f.Offer == nil && (r.Run == nil || r.Run.Config.Is(r.Proven) || r.failure(r.Run.Config) < 0):
		return nil, false
	case offered != nil && r.failure(offered) < 0:
		return offered, true
	case r.Proven != nil && r.Accepted:
		return r.Proven, true
	case r.Proven == nil && f.Offer != nil && f.Offer.Failed && r.runsSourceConfig():
		return r.Run.Config, true // Half a router beats none.
	case f.Fallback == nil:
		d.Ask.Fallback = true
		return nil, false
	case f.Fallback.Config != nil && f.Fallback.Config.Generated:
		return f.Generated, true
	}
	return f.Fallback.Config, true
}

func (r *Record) runsSourceConfig() bool {
	run := r.Run
	return run != nil && run.Routerd && !run.Config.isDefault() && !run.Config.isLocal() && r.failure(run.Config) < 0
}

// run goes on with the current Run if nothing about it is to change, and else begins another.
func (d *Desired) run(f *Facts, config *Config) {
	r := &d.Record
	next := &Run{Serial: f.Done.Handover.Serial + 1, Epoch: r.Epoch, Config: config}
	if next.Routerd = f.Image.HasRouterd && config != nil && r.failure(config) < 0; next.Routerd {
		next.Profiles = d.profilesBeside(f, config)
	}
	last := r.Run
	if last == nil {
		r.Run = next
		return
	}
	healed := last.Down && !last.has(keyExiting)
	if last.Config.Is(config) && last.Routerd == next.Routerd && last.Epoch == next.Epoch && reflect.DeepEqual(last.Profiles, next.Profiles) && !healed {
		last.Config, last.Down = config, last.has(keyExiting)
		// A hand-over that failed is done again, while the bootstrap network stays.
		if done := f.Done.Handover; done.Err != "" && last.Down && f.Limits.Tick > 0 && d.due(f, done.At+3*f.Limits.Tick) {
			last.Serial = next.Serial
		}
		return
	}
	next.Serial = max(next.Serial, last.Serial+1)
	if !config.Is(r.Proven) {
		next.Excused = r.provenFaults()
	}
	r.Run = next
}

// provenFaults returns the keys of the faults that the proven config had when it last ran.
func (r *Record) provenFaults() (keys []string) {
	if r.Proven == nil || !r.Run.Config.Is(r.Proven) {
		return r.Run.Excused
	}
	for _, fault := range r.Run.Faults {
		if !fault.fatal() && fault.Sure {
			keys = append(keys, fault.Key)
		}
	}
	return keys
}

// KeptLinks names the links that keep their whole bootstrap profile beside routerd.
func (d *Desired) KeptLinks(f *Facts) (links []string) {
	if run := d.Record.Run; run != nil && run.Routerd && !run.Config.Generated {
		links, _ = d.keptLinks(f, run.Config)
	}
	return links
}

// keptLinks returns the links that keep their bootstrap profile beside a config that is not the generated one.
func (d *Desired) keptLinks(f *Facts, config *Config) (links []string, problems diag.List) {
	id, wired := f.Identity, f.Wiring
	links = slices.Clone(id.Config.KeepLinks)
	for _, name := range links {
		if !slices.Contains(wired.AllLinks(), name) {
			problems = append(problems, diag.Warningf(code.NetworkLinkMissing, "keep_links names %s, which this node does not have", name))
		}
	}
	// The image's default knows nothing of this node's addresses, without which no retry could succeed.
	stranded := config.isDefault() && (f.retrying() || len(d.Record.Failures) > 0) && wired.NeedsMoreThanDHCP()
	switch {
	case stranded && id.Habits.KeepUplink:
		return wired.AllLinks(), problems
	case stranded:
		return append(links, wired.SeededLinks()...), problems
	case !id.Habits.KeepUplink:
		return links, problems
	case slices.Contains(wired.AllLinks(), f.Uplink):
		return append(links, f.Uplink), problems
	}
	return wired.AllLinks(), append(problems, diag.Warningf(code.UplinkUnknown, "keep_uplink_dhcp is set but no link is known to lead to config_url, so all keep DHCP"))
}

func (d *Desired) profilesBeside(f *Facts, config *Config) []netconfig.Profile {
	if config.Generated {
		return f.Wiring.BesideGenerated()
	}
	links, _ := d.keptLinks(f, config) // The status has the problems.
	return f.Wiring.Keep(links, config.Spec.Uses)
}

// network returns the profiles that are to be in force now.
func (d *Desired) network(f *Facts) []netconfig.Profile {
	switch run := d.Record.Run; {
	case run == nil || !run.Routerd:
	case !run.Down:
		return run.Profiles
	case run.Config.Is(d.Record.Proven):
		return f.Wiring.BesideDeadRouterd()
	}
	return f.Wiring.Bootstrap()
}

// retrying reports whether an outage has left the node short of its seed or its config.
func (f *Facts) retrying() bool {
	return f.Seed.Missing && !f.Seed.Awaited || f.Offer != nil && f.Offer.Failed
}
