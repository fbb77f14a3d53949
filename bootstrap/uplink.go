package bootstrap

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
)

// uplink names the link that reached config_url, in this boot or else an earlier
// one, or else the one that would. That a link is the first to be up says nothing.
func (n *node) uplink(ctx context.Context, choice plan.Choice) (name string) {
	if len(n.machine.NICs) == 1 && len(n.id.Network.Links) <= 1 {
		return n.machine.NICs[0].Name
	}
	if name, ok := n.Addresses()[choice.Uplink]; ok {
		return name
	}
	if i := slices.IndexFunc(n.machine.NICs, func(nic netconfig.NIC) bool { return nic.MAC == n.id.Kept.Uplink }); i >= 0 {
		return n.machine.NICs[i].Name
	}
	target, err := url.Parse(cmp.Or(n.id.Config.Routerd.Pointer.URL, choice.Config.URL))
	if err != nil || target.Host == "" {
		return ""
	}
	network.Await(ctx, n.Limits.Address, func() bool {
		name = n.Addresses()[sourceAddress(ctx, target.Hostname())]
		return name != ""
	})
	return name
}

// sourceAddress asks the routing table which address would reach a host. Connecting a UDP socket sends nothing.
func sourceAddress(ctx context.Context, host string) netip.Addr {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "udp", net.JoinHostPort(host, "443"))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr()
}

// uplinkProfiles returns what keeps the named link up, or nil if there is no such link.
func (n *node) uplinkProfiles(name string) []netconfig.Profile {
	switch link, seeded := n.id.Network.Link(name); {
	case name == "":
		return nil
	case seeded && link.Kind == netconfig.Ethernet:
		return netconfig.Config{Links: []netconfig.Link{link}}.Profiles()
	case seeded:
		return n.id.Network.Profiles()
	}
	if card, ok := n.card(name); ok {
		return []netconfig.Profile{n.profiles.Uplink(card)}
	}
	return nil
}

// saveUplink is for the boots that fetch nothing. A link that is no card is saved as none.
func (n *node) saveUplink() diag.List {
	if n.stateDisk == nil || !n.choice.Uplink.IsValid() {
		return nil
	}
	card, _ := n.card(n.Addresses()[n.choice.Uplink])
	if card.MAC == n.id.Kept.Uplink {
		return nil
	}
	return failure("save the uplink", n.stateDisk.SaveUplink(card.MAC))
}

func (n *node) card(name string) (netconfig.NIC, bool) {
	i := slices.IndexFunc(n.machine.NICs, func(nic netconfig.NIC) bool { return nic.Name == name })
	if i < 0 {
		return netconfig.NIC{}, false
	}
	return n.machine.NICs[i], true
}
