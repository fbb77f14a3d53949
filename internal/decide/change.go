package decide

import (
	"maps"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// Change is how routerd gets from the config that it has to that of a new Run.
type Change struct {
	// Restart says that its apply call cannot do the job.
	Restart bool
	// Flush names the links whose lease is no longer wanted, and DropFirewall says that the
	// firewall is not. routerd leaves both in place, where they would falsify the checks.
	Flush        []string
	DropFirewall bool
	// Solicit names the links on which the kernel is to ask for a router advertisement.
	Solicit []string
}

// change sets d.Change if the Run is not yet in effect.
func (d *Desired) change(f *Facts) {
	run, had := d.Record.Run, f.Done.Handover.Config
	if run != nil && run.Serial == f.Done.Handover.Serial || run == nil && had == nil {
		return
	}
	var from, to routerspec.Summary
	if had != nil {
		from = had.Spec
	}
	if run != nil && run.Routerd {
		to = run.Config.Spec
	}
	c := &Change{
		Restart:      had == nil || from.StartDigest != to.StartDigest || f.Health.Exiting || f.Health.Drifted,
		DropFirewall: hasFirewall(from) && !hasFirewall(to),
	}
	for _, link := range slices.Sorted(maps.Keys(from.Uses)) {
		if from.Uses[link].DHCPv4Client && !to.Uses[link].DHCPv4Client {
			c.Flush = append(c.Flush, link)
		}
	}
	for _, link := range slices.Sorted(maps.Keys(to.Uses)) {
		if to.Uses[link].AcceptsRA && !from.Uses[link].AcceptsRA && !slices.Contains(d.KeptLinks(f), link) {
			c.Solicit = append(c.Solicit, link)
		}
	}
	d.Change = c
}

func hasFirewall(spec routerspec.Summary) bool {
	kinds := []string{"FirewallZone", "FirewallPolicy", "FirewallRule", "FirewallFlowPinhole", "ClientPolicy", "LocalServiceRedirect"}
	return slices.ContainsFunc(spec.Resources, func(r routerspec.Declared) bool {
		kind, _, _ := strings.Cut(r.ID, "/")
		return slices.Contains(kinds, kind)
	})
}
