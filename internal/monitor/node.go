// Package monitor sets what each node last reported beside what its fleet wants of it.
package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/roster"
	"github.com/routerd-iso/routerd-iso/internal/store"
)

// State is a node in one word.
type State string

// The states.
const (
	Failed State = "failed"
	// Silent is a follower that has stopped reporting, whatever it last said.
	Silent   State = "silent"
	Degraded State = "degraded"
	// Unseen is a node that has never reported.
	Unseen  State = "unseen"
	Pending State = "pending"
	// Behind is a node that works, but does not run what is wanted.
	Behind State = "behind"
	OK     State = "ok"
)

// States lists the states, worst first.
var States = []State{Failed, Silent, Degraded, Unseen, Pending, Behind, OK}

// Version is what a node runs, or should. What is unknown is zero.
type Version struct {
	Order   int64  `json:"order"`
	Config  string `json:"config"`
	Release string `json:"release"`
}

// Node is one node of a fleet. Its JSON is interface.
type Node struct {
	Hostname string `json:"hostname"`
	State    State  `json:"state"`
	// Result and Finished are those of the last report.
	Result   string `json:"result"`
	Finished bool   `json:"finished"`
	// Verified says that the last report was signed by the key that the fleet lists now.
	Verified bool `json:"verified"`
	// LastReport, and Since for the last that changed something, are by the server's clock.
	LastReport time.Time `json:"last_report,omitzero"`
	Since      time.Time `json:"since,omitzero"`
	Wanted     Version   `json:"wanted"`
	Running    Version   `json:"running"`
	// Staged is the order that rollout has yet to publish.
	Staged       *Version            `json:"staged,omitempty"`
	ConfigSource status.ConfigSource `json:"config_source"`
	Proven       bool                `json:"proven"`
	Problems     diag.List           `json:"problems"`
	Routerd      status.Routerd      `json:"routerd"`
	Addresses    []status.Address    `json:"addresses"`
	UptimeS      int64               `json:"uptime_s"`
	// HostKey is the one that the node says it has.
	HostKey string `json:"host_key"`
}

// Nodes describes every member, worst first. latest has their last reports, by hostname.
func Nodes(fleet *roster.Roster, latest map[string]*store.Record, now time.Time) []Node {
	nodes := make([]Node, len(fleet.Members))
	for i, m := range fleet.Members {
		nodes[i] = Describe(m, latest[m.Hostname], now)
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(
			cmp.Compare(slices.Index(States, a.State), slices.Index(States, b.State)),
			cmp.Compare(min(len(b.Problems), 1), min(len(a.Problems), 1)),
			strings.Compare(a.Hostname, b.Hostname))
	})
	return nodes
}

// Describe describes one member. last is nil if it has never reported.
func Describe(m *roster.Member, last *store.Record, now time.Time) Node {
	r := cmp.Or(last, &store.Record{})
	n := Node{
		Hostname: m.Hostname, Result: string(r.Result), Finished: r.Finished,
		Verified: m.Key != nil && slices.Equal(m.Key, r.SignedBy), LastReport: r.Received, Since: r.Since,
		Wanted: *cmp.Or(version(m.Order), &Version{Config: m.Config.SHA256}), Running: running(r), Staged: version(m.Staged),
		ConfigSource: r.ConfigSource, Proven: r.Proven, Problems: list(r.Problems),
		Routerd: r.Routerd, Addresses: list(r.Addresses), UptimeS: r.UptimeS, HostKey: r.HostKey,
	}
	n.Routerd.Issues = list(n.Routerd.Issues)
	switch n.State = verdict(r); {
	case last == nil:
		n.State = Unseen
	case m.IntervalSeconds > 0 && now.Sub(r.Received) > patience(m):
		n.State = Silent
	case n.State == OK && slices.ContainsFunc(n.Pairs(), Pair.Differs):
		n.State = Behind
	}
	return n
}

// patience lets a follower miss two reports, and gives one with a short interval time to reboot.
func patience(m *roster.Member) time.Duration {
	return max(time.Duration(3*m.IntervalSeconds*float64(time.Second)), time.Minute)
}

// verdict is the state that a report amounts to by itself.
func verdict(r *store.Record) State {
	switch {
	case r.Result == status.Failed:
		return Failed
	case r.Result == status.Degraded:
		return Degraded
	case r.Result == status.OK && r.Finished:
		return OK
	}
	return Pending
}

func running(r *store.Record) Version { return Version{r.Order, r.Config, r.Image.Release} }

func version(o *fleetdir.Order) *Version {
	if o == nil {
		return nil
	}
	return &Version{o.Version, o.ConfigSHA256, o.Release}
}

// list keeps null out of the JSON.
func list[S ~[]E, E any](items S) S {
	if items == nil {
		return S{}
	}
	return items
}
