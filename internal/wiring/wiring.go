// Package wiring works out who sets up each link of a node: systemd-networkd from the
// bootstrap profiles, or routerd. It touches nothing.
package wiring

import (
	"net/netip"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
)

// Wiring is a node's cards, and what its seed and its image say of them.
type Wiring struct {
	Seeded netconfig.Config
	Cards  []netconfig.NIC
	// DHCP is the image's profile, for the cards that the seed does not name.
	DHCP []byte
}

// Plan binds a seed's network-config to the cards.
func Plan(networkConfig []byte, cards []netconfig.NIC, dhcp []byte) (Wiring, diag.List) {
	asked, problems := netconfig.Parse("network-config", networkConfig)
	bound, unbound := asked.Bind(cards)
	return Wiring{Seeded: bound, Cards: cards, DHCP: dhcp}, append(problems, unbound...)
}

// SeededLinks returns the names of the links that the seed sets up.
func (w Wiring) SeededLinks() (names []string) {
	for _, link := range w.Seeded.Links {
		names = append(names, link.Name)
	}
	return names
}

// AllLinks returns the names of those links and of all other cards.
func (w Wiring) AllLinks() []string {
	names := w.SeededLinks()
	for _, card := range w.unseeded() {
		names = append(names, card.Name)
	}
	return names
}

// Link returns what the bootstrap network gives a link, and whether it is stacked.
func (w Wiring) Link(name string) (link netconfig.Link, stacked bool) {
	if link, seeded := w.seeded(name); seeded {
		return link, w.stacked(link)
	}
	link = netconfig.Link{Name: name, Kind: netconfig.Ethernet, DHCP4: true}
	if i := slices.IndexFunc(w.Cards, func(card netconfig.NIC) bool { return card.Name == name }); i >= 0 {
		link.MAC = w.Cards[i].MAC
	}
	return link, false
}

func (w Wiring) seeded(name string) (netconfig.Link, bool) {
	i := slices.IndexFunc(w.Seeded.Links, func(l netconfig.Link) bool { return l.Name == name })
	if i < 0 {
		return netconfig.Link{}, false
	}
	return w.Seeded.Links[i], true
}

func (w Wiring) unseeded() []netconfig.NIC {
	return slices.DeleteFunc(slices.Clone(w.Cards), func(card netconfig.NIC) bool {
		_, seeded := w.seeded(card.Name)
		return seeded
	})
}

// stacked reports whether a link is a bond, bridge or VLAN, or carries one.
func (w Wiring) stacked(link netconfig.Link) bool {
	return link.Kind != netconfig.Ethernet ||
		slices.ContainsFunc(w.Seeded.Links, func(upper netconfig.Link) bool { return slices.Contains(upper.Lower, link.ID) })
}

// Generate returns the config that only keeps the node reachable. It has the IPv4
// side of every card that is not stacked; BesideGenerated has the rest.
func (w Wiring) Generate(hostname string) []byte {
	var links []routerconfig.Link
	for _, card := range w.Cards {
		if asked, seeded := w.seeded(card.Name); !seeded {
			links = append(links, routerconfig.Link{Name: card.Name})
		} else if !w.stacked(asked) {
			links = append(links, generatedLink(asked))
		}
	}
	return routerconfig.Default(hostname, links)
}

func generatedLink(asked netconfig.Link) routerconfig.Link {
	link := routerconfig.Link{
		Name: asked.Name, MTU: asked.MTU, Addresses: asked.Addresses,
		DHCP: asked.DHCP4, DHCPMetric: asked.DHCPMetric, NoDHCPRoutes: asked.NoDHCPRoutes, NoDHCPDNS: asked.NoDHCPDNS,
		// A link that the seed gives no address of either kind still tries for a lease.
		NoDHCP: len(asked.Addresses) > 0 || asked.DHCP6 || asked.AcceptRA != nil && *asked.AcceptRA,
	}
	for _, route := range asked.Routes {
		link.Routes = append(link.Routes, routerconfig.Route{To: route.To, Via: route.Via, Metric: route.Metric})
	}
	return link
}

// withoutIPv4 returns what is left of a link once the generated config has its part.
func withoutIPv4(link netconfig.Link) netconfig.Link {
	link.DHCP4 = false
	link.Addresses = slices.DeleteFunc(slices.Clone(link.Addresses), func(a netip.Prefix) bool { return a.Addr().Is4() })
	link.Routes = slices.DeleteFunc(slices.Clone(link.Routes), func(r netconfig.Route) bool { return r.To.Addr().Is4() && !r.Via.Is6() })
	return link
}

// NeedsMoreThanDHCP reports whether the seed gives a link what a lease on each card would not.
func (w Wiring) NeedsMoreThanDHCP() bool {
	return slices.ContainsFunc(w.Seeded.Links, func(l netconfig.Link) bool {
		return l.Kind != netconfig.Ethernet || l.DHCP6 || l.AcceptRA != nil && *l.AcceptRA || len(l.Addresses)+len(l.Routes) > 0
	})
}
