package bootstrap

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
)

// startNetwork lays the seed's profiles over the image's DHCP, which networkd is already running.
func (n *node) startNetwork(ctx context.Context) {
	err := n.profiles.Set(ctx, append(n.id.Network.Profiles(), n.profiles.DHCP())...)
	n.ledger.note("network", failure("apply the seed's network", err)...)
}

// awaitNetwork gives the bootstrap network its one chance to come up before it is used.
func (n *node) awaitNetwork(ctx context.Context) {
	if !n.awaitedNetwork && !n.awaitAddress(ctx, n.Limits.Address) {
		n.ledger.note("address", diag.Warningf("no_address", "no link had an address after %v", n.Limits.Address).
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
		ctx, cancel := context.WithTimeout(ctx, n.Limits.Insist)
		defer cancel()
		cloud := source.Cloud{Provider: source.Azure, URL: platform.Arg(source.MetadataURLArg)}
		err := cloud.ReportReady(ctx, func(err error) {
			if err != nil {
				n.ledger.note("azure", diag.Warningf("azure_ready_pending", "Azure has not yet heard that this VM is ready"))
			}
			once()
		})
		n.ledger.note("azure", failure("report ready", err)...)
	})
}

// handOver takes the bootstrap network down, and only then starts routerd.
func (n *node) handOver(ctx context.Context) {
	if !n.image.HasRouterd {
		n.ledger.note("handover", diag.Problem{Code: "routerd_absent", Severity: diag.Info, Message: "this image has no routerd, so the bootstrap network stays"})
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
	kept, problems := n.keptProfiles(ctx)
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
	err := n.write(handedOverFile, nil)
	if err == nil {
		err = n.Run(ctx, "systemctl", "start", "routerd.service")
	}
	if err != nil {
		return n.takeNetworkBack(ctx, err.Error())
	}
	return nil
}

// takeNetworkBack is for when routerd does not run. Without a network, nobody could come and look why.
func (n *node) takeNetworkBack(ctx context.Context, reason string) diag.List {
	n.startNetwork(ctx)
	return diag.List{diag.Errorf("routerd_failed", "routerd does not run, so the bootstrap network is back: %s", reason).
		WithHint("see journalctl -u routerd")}
}

// checkOnRouterd catches a routerd that starts and then exits, which to systemctl is a good start.
func (n *node) checkOnRouterd(ctx context.Context) {
	if !n.image.HasRouterd || n.choice.Bundle == nil || n.ledger.status().Problems.Has("routerd_failed") {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(n.Limits.Watch):
		if n.Failing(ctx, "routerd.service") {
			n.stopRouterd(ctx)
			n.ledger.note("handover", n.takeNetworkBack(ctx, "it keeps exiting")...)
			n.finish(ctx)
		}
	}
}

// keptProfiles returns the part of the bootstrap network that outlasts the hand-over. Mostly that is nothing.
func (n *node) keptProfiles(ctx context.Context) ([]netconfig.Profile, diag.List) {
	seeded := n.id.Network
	switch {
	case n.choice.Generated && len(n.machine.NICs) == 0:
		// The config names no link, so a card that is plugged in later would get no address.
		return append(seeded.Profiles(), n.profiles.DHCP()), nil
	case n.choice.Generated && seeded.OutgrowsDefault():
		return seeded.Profiles(), nil
	case n.choice.Generated || !n.id.Habits.KeepUplink:
		return nil, nil
	}
	uplink := n.uplink(ctx)
	if link, ok := seeded.Link(uplink); ok && link.Kind == netconfig.Ethernet {
		return netconfig.Config{Links: []netconfig.Link{link}}.Profiles(), nil
	} else if ok {
		return seeded.Profiles(), nil
	}
	if i := slices.IndexFunc(n.machine.NICs, func(nic netconfig.NIC) bool { return nic.Name == uplink }); i >= 0 {
		return []netconfig.Profile{n.profiles.Uplink(n.machine.NICs[i])}, nil
	}
	return append(seeded.Profiles(), n.profiles.DHCP()),
		diag.List{diag.Warningf("uplink_unknown", "keep_uplink_dhcp is set but no link is known to lead to config_url, so all keep DHCP")}
}

// uplink names the link that reached config_url or, if nothing was fetched, the one that would.
func (n *node) uplink(ctx context.Context) string {
	if len(n.machine.NICs) == 1 && len(n.id.Network.Links) <= 1 {
		return n.machine.NICs[0].Name
	}
	n.awaitNetwork(ctx)
	addresses := n.Addresses()
	if name, ok := addresses[n.choice.Uplink]; ok {
		return name
	}
	if name, ok := addresses[sourceAddress(ctx, cmp.Or(n.id.Config.Routerd.Pointer.URL, n.choice.Config.URL))]; ok {
		return name
	}
	if names := slices.Compact(slices.Sorted(maps.Values(addresses))); len(names) == 1 {
		return names[0]
	}
	return ""
}

// sourceAddress asks the routing table which address would reach a URL. Connecting a UDP socket sends nothing.
func sourceAddress(ctx context.Context, address string) netip.Addr {
	target, err := url.Parse(address)
	if err != nil || target.Host == "" {
		return netip.Addr{}
	}
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "udp", net.JoinHostPort(target.Hostname(), "443"))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr()
}
