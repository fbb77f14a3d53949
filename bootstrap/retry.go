package bootstrap

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// wantsMore reports whether an outage has left the node short of its seed, or on the default config.
func (n *node) wantsMore() bool {
	source := n.choice.Config.Source
	return n.remote != nil || n.choice.URLFailed && (source == status.FromDefault || source == "")
}

// keepTrying goes on until the node has what the outage kept from it. After a
// power cut a router is often up long before the servers behind it.
func (n *node) keepTrying(ctx context.Context) {
	defer n.letGoOfDisks()
	n.machine.Client.OnRetry, n.machine.Client.Timeout = nil, n.Limits.Insist
	pauses := &backoff.ExponentialBackOff{InitialInterval: n.Limits.Retry, RandomizationFactor: 0.2, Multiplier: 1.5}
	for n.wantsMore() {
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
		n.ledger.setPlan(plan.Status(n.id, n.choice), n.wantsMore())
		return
	}
	n.stopRouterd(ctx)
	n.switchTo(ctx, choice)
	n.finish(ctx)
	n.checkOnRouterd(ctx)
}

// retrySeed runs the sequence again from the identity on, if the seed has come.
func (n *node) retrySeed(ctx context.Context) {
	if n.takeRemoteSeed(n.readRemote(ctx)); n.remote != nil {
		return
	}
	before := n.id
	n.id = n.machine.Identify(n.seed, true)
	choice := n.machine.Choose(ctx, n.id)
	// A router that turns out to have been right all along is not disturbed.
	changed := n.id.Hostname != before.Hostname || n.id.Habits != before.Habits || choice.Config.SHA256 != n.choice.Config.SHA256
	if changed {
		n.stopRouterd(ctx)
	}
	n.becomeNode(ctx)
	if !n.image.HasRouterd {
		n.startNetwork(ctx)
	}
	firstDocument := before.UserData.SHA256 == nil
	if firstDocument {
		n.ledger.note("early", n.applier().Early(ctx)...)
	} else {
		n.ledger.note("late seed", diag.Warningf("user_data_late", "the seed came after another document had been applied, so its users, files and commands are skipped"))
	}
	if changed {
		n.switchTo(ctx, choice)
	} else {
		n.choice = choice
		n.ledger.setPlan(plan.Status(n.id, n.choice), n.wantsMore())
	}
	if firstDocument {
		n.runOperatorPart(ctx)
	}
	n.finish(ctx)
	n.checkOnRouterd(ctx)
}

func (n *node) stopRouterd(ctx context.Context) {
	if n.image.HasRouterd {
		n.ledger.note("stop", failure("stop routerd", n.Run(ctx, "systemctl", "stop", "routerd.service"))...)
	}
}

// switchTo starts a stopped routerd on a better config.
func (n *node) switchTo(ctx context.Context, choice plan.Choice) {
	n.ledger.note("address")
	n.install(choice)
	n.handOver(ctx)
}
