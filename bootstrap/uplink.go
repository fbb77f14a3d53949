package bootstrap

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/internal/ask"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// findUplink names the link that reached the config's server, in this boot or else an earlier
// one, or else the one that would. That a link is the first to be up says nothing. Once the node
// runs it keeps the answer that it has, or a change of routes would change the profiles.
func findUplink(ctx context.Context, host *Host, f decide.Facts, answer ask.Answer) (name string) {
	id, cards := f.Identity, f.Wiring.Cards
	switch links := f.Wiring.AllLinks(); {
	case f.Uplink != "" && f.Offer != nil && (!f.Offer.Failed || f.Follows()):
		return f.Uplink
	case len(links) == 1:
		return links[0]
	case answer.Uplink.IsValid() && host.Addresses()[answer.Uplink] != "":
		return host.Addresses()[answer.Uplink]
	}
	if i := slices.IndexFunc(cards, func(card netconfig.NIC) bool { return card.MAC == id.Kept.Uplink }); i >= 0 {
		return cards[i].Name
	}
	address := id.Config.Routerd.Pointer.Source()
	if proven := f.Record.Proven; proven != nil {
		address = cmp.Or(address, proven.Origin.URL)
	}
	server, err := url.Parse(address)
	if err != nil || server.Host == "" || !id.Habits.KeepUplink || f.Record.Run != nil {
		return ""
	}
	network.Await(ctx, host.Limits.Address, func() bool {
		name = host.Addresses()[sourceAddress(ctx, server.Hostname())]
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
