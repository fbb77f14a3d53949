package plan

import (
	"net/netip"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
)

// Network is the bootstrap network that the seed asks for.
type Network struct {
	netconfig.Config
	// defaults are the links of the generated config.
	defaults []routerconfig.Link
}

func (m *Machine) network(seed *source.Seed, problems *diag.List) Network {
	asked, found := netconfig.Parse("network-config", seed.Network)
	bound, unbound := asked.Bind(m.NICs)
	*problems = slices.Concat(*problems, found, unbound)
	n := Network{Config: bound}
	for _, nic := range m.NICs {
		link, _ := n.Link(nic.Name)
		if !n.carriesAnother(link) {
			n.defaults = append(n.defaults, defaultLink(nic.Name, link))
		}
	}
	return n
}

// Link returns the settings that the seed gives the link of that name, if any.
func (n Network) Link(name string) (netconfig.Link, bool) {
	i := slices.IndexFunc(n.Links, func(l netconfig.Link) bool { return l.Name == name })
	if i < 0 {
		return netconfig.Link{}, false
	}
	return n.Links[i], true
}

func (n Network) carriesAnother(link netconfig.Link) bool {
	return slices.ContainsFunc(n.Links, func(upper netconfig.Link) bool { return slices.Contains(upper.Lower, link.ID) })
}

// OutgrowsDefault reports whether the node would lose an address or a route that the seed
// gave it, were it left with the generated config alone.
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
	return slices.ContainsFunc(n.Links, func(l netconfig.Link) bool { return len(l.Addresses) > 0 }) || n.OutgrowsDefault()
}

// Resolver returns the seed's name servers and search domains, which the generated config has no place for.
func (n Network) Resolver() (servers []netip.Addr, domains []string) {
	for _, link := range n.Links {
		servers, domains = append(servers, link.DNS...), append(domains, link.Search...)
	}
	return servers, domains
}

func defaultLink(name string, asked netconfig.Link) routerconfig.Link {
	link := routerconfig.Link{Name: name, MTU: asked.MTU, DHCP: asked.DHCP4, Addresses: asked.Addresses, Gateways: asked.Gateways()}
	for _, route := range asked.Routes {
		if route.To.Bits() > 0 && route.Via.IsValid() {
			link.Routes = append(link.Routes, routerconfig.Route{To: route.To, Via: route.Via})
		}
	}
	return link
}
