package plan

import (
	"net/netip"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
)

// Network is the bootstrap network that the seed asks for.
type Network struct {
	netconfig.Config
}

func (m *Machine) network(seed *source.Seed, problems *diag.List) Network {
	wired, found := wiring.Plan(seed.Network, m.NICs, nil)
	*problems = append(*problems, found...)
	return Network{wired.Seeded}
}

// Link returns the settings that the seed gives the link of that name, if any.
func (n Network) Link(name string) (netconfig.Link, bool) {
	i := slices.IndexFunc(n.Links, func(l netconfig.Link) bool { return l.Name == name })
	if i < 0 {
		return netconfig.Link{}, false
	}
	return n.Links[i], true
}

// OutgrowsDefault reports whether the seed asks for more than IPv4 addresses on cards,
// with gateways in their subnets.
func (n Network) OutgrowsDefault() bool {
	return slices.ContainsFunc(n.Links, func(l netconfig.Link) bool {
		unusual := func(r netconfig.Route) bool {
			return r.OnLink || !slices.ContainsFunc(l.Addresses, func(a netip.Prefix) bool { return a.Contains(r.Via) })
		}
		return l.Kind != netconfig.Ethernet || l.DHCP6 || l.AcceptRA != nil && *l.AcceptRA || slices.ContainsFunc(l.Routes, unusual) ||
			slices.ContainsFunc(l.Addresses, func(a netip.Prefix) bool { return a.Addr().Is6() })
	})
}

// NeedsMoreThanDHCP reports whether the seed gives a link what a lease on each card would not.
func (n Network) NeedsMoreThanDHCP() bool {
	return wiring.Wiring{Seeded: n.Config}.NeedsMoreThanDHCP()
}

// Resolver returns the seed's name servers and search domains, which the generated config has no place for.
func (n Network) Resolver() (servers []netip.Addr, domains []string) {
	for _, link := range n.Links {
		servers, domains = append(servers, link.DNS...), append(domains, link.Search...)
	}
	return servers, domains
}
