package bootstrap

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// wantsMore reports whether an outage has left the node short of its seed, or on the default config.
func (n *node) wantsMore(choice plan.Choice) bool {
	source := choice.Config.Source
	return n.remote != nil || choice.URLFailed && (source == status.FromDefault || source == "")
}

// keepTrying goes on until the node has what the outage kept from it. After a
// power cut a router is often up long before the servers behind it.
func (n *node) keepTrying(ctx context.Context) {
	defer n.letGoOfDisks()
	n.machine.Client.OnRetry, n.machine.Client.Timeout = nil, n.Limits.Insist
	pauses := &backoff.ExponentialBackOff{InitialInterval: n.Limits.Retry, RandomizationFactor: 0.2, Multiplier: 1.5}
	for n.wantsMore(n.choice) {
		// A server that hands out a bad config is asked less often than one that is down.
		if pauses.MaxInterval = 60 * n.Limits.Retry; n.remote != nil || n.choice.ServerDown {
			pauses.MaxInterval = 6 * n.Limits.Retry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.NextBackOff()):
		}
		if n.remote != nil {
			n.retrySeed(ctx)
		}
		if n.choice.URLFailed {
			n.retryConfig(ctx)
		}
	}
}

func (n *node) retryConfig(ctx context.Context) {
	choice := n.machine.Choose(ctx, n.id)
	if choice.URLFailed {
		n.choice.Shortfall = choice.Shortfall
		n.notePlan()
		n.reporter.reportChange(ctx)
		return
	}
	n.stopRouterd(ctx)
	n.switchTo(ctx, choice)
	n.resume(ctx)
}

// retrySeed takes the node from the identity that it made do with to its own, if the seed has come.
func (n *node) retrySeed(ctx context.Context) {
	if n.takeRemoteSeed(n.readRemote(ctx)); n.remote != nil {
		return
	}
	before := n.id
	n.id = n.machine.Identify(n.seed, true)
	if !n.routerdRuns {
		n.startNetwork(ctx)
	}
	choice := n.machine.Choose(ctx, n.id)
	if n.id.Hostname != before.Hostname || !n.alreadyRuns(ctx, choice) {
		n.stopRouterd(ctx)
	}
	n.becomeNode(ctx)
	if before.UserData.SHA256 != nil {
		n.ledger.note("late seed", diag.Warningf(code.UserDataLate, "the seed came after another document had been applied, so its users, files and commands are skipped"))
		n.switchTo(ctx, choice)
		n.resume(ctx)
		return
	}
	n.ledger.note("early", n.applier().Early(ctx)...)
	n.switchTo(ctx, choice)
	n.startOperatorPart(ctx)
	n.checkOnRouterd(ctx)
}

// alreadyRuns reports whether a hand-over would change nothing. A router that
// turns out to have been right all along is not disturbed.
func (n *node) alreadyRuns(ctx context.Context, choice plan.Choice) bool {
	if choice.Config.SHA256 != n.choice.Config.SHA256 {
		return false
	}
	kept, _ := n.keptProfiles(ctx, choice) // handOver reports the problems.
	return n.profiles.Are(kept...)
}

// switchTo has routerd run a config. Unless it was stopped, it has that one already.
func (n *node) switchTo(ctx context.Context, choice plan.Choice) {
	n.ledger.note("address")
	if n.routerdRuns {
		n.adopt(choice)
	} else {
		n.install(choice)
	}
	n.handOver(ctx)
}

// resume does again what follows a hand-over, except for the operator's scripts.
func (n *node) resume(ctx context.Context) {
	n.reporter.reportChange(ctx)
	n.retryPackages(ctx)
	n.checkOnRouterd(ctx)
}
