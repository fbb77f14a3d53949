package bootstrap

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// startNetwork lays the seed's profiles over the image's DHCP, which networkd is already running.
func (n *node) startNetwork(ctx context.Context) {
	err := n.profiles.Set(ctx, append(n.id.Network.Profiles(), n.profiles.DHCP())...)
	n.ledger.note("network", failure("apply the seed's network", err)...)
}

// awaitNetwork gives the bootstrap network its one chance to come up before it is used.
func (n *node) awaitNetwork(ctx context.Context) {
	if !n.awaitedNetwork && !n.awaitAddress(ctx, n.Limits.Address) {
		n.ledger.note("address", diag.Warningf(code.NoAddress, "no link had an address after %v", n.Limits.Address).
			WithHint("check the cable and the DHCP server, or put a static address in the seed"))
	}
	n.awaitedNetwork = true
}

func (n *node) awaitAddress(ctx context.Context, limit time.Duration) bool {
	return network.Await(ctx, limit, func() bool { return len(n.Addresses()) > 0 })
}

// reportReadyToAzure starts to tell Azure that the VM is up, whatever became of its user-data.
func (n *node) reportReadyToAzure(ctx context.Context) {
	platform := n.places.Platform
	if platform.Cloud() != source.Azure {
		return
	}
	n.awaitNetwork(ctx)
	attempted := make(chan struct{})
	n.azureAttempted = attempted
	once := sync.OnceFunc(func() { close(attempted) })
	n.background.Go(func() {
		insisting, cancel := context.WithTimeout(ctx, n.Limits.Insist)
		defer cancel()
		cloud := source.Cloud{Provider: source.Azure, URL: platform.Arg(source.MetadataURLArg)}
		err := cloud.ReportReady(insisting, func(err error) {
			if err != nil {
				n.ledger.note("azure", diag.Warningf(code.AzureReadyPending, "Azure has not yet heard that this VM is ready"))
			}
			once()
		})
		n.ledger.note("azure", failure("report ready", err)...)
		n.reporter.reportChange(ctx)
	})
}

// handOver takes the bootstrap network down, and only then starts routerd.
func (n *node) handOver(ctx context.Context) {
	if !n.image.HasRouterd {
		n.ledger.note("handover", diag.Problem{Code: code.RouterdAbsent, Severity: diag.Info, Message: "this image has no routerd, so the bootstrap network stays"})
		return
	}
	if n.choice.Bundle == nil {
		return
	}
	if n.azureAttempted != nil {
		select {
		case <-n.azureAttempted:
		case <-time.After(n.Limits.Announce):
		}
	}
	kept, problems := n.keptProfiles(ctx, n.choice)
	var servers []netip.Addr
	var domains []string
	if n.choice.Generated {
		servers, domains = n.id.Network.Resolver()
	}
	n.ledger.note("handover", slices.Concat(problems,
		failure("remove the bootstrap network", n.profiles.Set(ctx, kept...)),
		failure("set the name servers", n.profiles.SetDNS(ctx, servers, domains)),
		n.startRouterd(ctx))...)
}

func (n *node) startRouterd(ctx context.Context) diag.List {
	if n.routerdRuns {
		return nil
	}
	err := n.write(handedOverFile, nil)
	if err == nil {
		err = n.Run(ctx, "systemctl", "start", "routerd.service")
	}
	if err != nil {
		return n.takeNetworkBack(ctx, err.Error())
	}
	n.routerdRuns = true
	return nil
}

// takeNetworkBack is for when routerd does not run. Without a network, nobody could come and look why.
func (n *node) takeNetworkBack(ctx context.Context, reason string) diag.List {
	n.startNetwork(ctx)
	return diag.List{diag.Errorf(code.RouterdFailed, "routerd does not run, so the bootstrap network is back: %s", reason).
		WithHint("see journalctl -u routerd")}
}

// checkOnRouterd catches a routerd that starts and then exits, which to systemctl is a good start.
func (n *node) checkOnRouterd(ctx context.Context) {
	if !n.routerdRuns {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(n.Limits.Watch):
		if n.Failing(ctx, "routerd.service") {
			n.stopRouterd(ctx)
			n.ledger.note("handover", n.takeNetworkBack(ctx, "it keeps exiting")...)
			n.reporter.reportChange(ctx)
		}
	}
}

func (n *node) stopRouterd(ctx context.Context) {
	if n.routerdRuns = false; n.image.HasRouterd {
		n.ledger.note("stop", failure("stop routerd", n.Run(ctx, "systemctl", "stop", "routerd.service"))...)
	}
}

// keptProfiles returns the part of the bootstrap network that outlasts the hand-over. Mostly that is nothing.
func (n *node) keptProfiles(ctx context.Context, choice plan.Choice) ([]netconfig.Profile, diag.List) {
	seeded := n.id.Network
	whole := append(seeded.Profiles(), n.profiles.DHCP())
	// The image's default knows nothing of this node's addresses, without which no retry could succeed.
	stranded := choice.Config.Source == status.FromDefault && n.wantsMore(choice) && seeded.NeedsMoreThanDHCP()
	switch {
	case choice.Generated && len(n.machine.NICs) == 0:
		// The config names no link, so a card that is plugged in later would get no address.
		return whole, nil
	case choice.Generated && seeded.OutgrowsDefault():
		return seeded.Profiles(), nil
	case choice.Generated:
		return nil, nil
	case stranded && n.id.Habits.KeepUplink:
		return whole, nil
	case stranded:
		return seeded.Profiles(), nil
	case !n.id.Habits.KeepUplink:
		return nil, nil
	}
	if kept := n.uplinkProfiles(n.uplink(ctx, choice)); kept != nil {
		return kept, nil
	}
	return whole, diag.List{diag.Warningf(code.UplinkUnknown, "keep_uplink_dhcp is set but no link is known to lead to config_url, so all keep DHCP")}
}
