package wiring

import (
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// The names of the profiles that are made from the image's.
const (
	DHCPProfile = "80-dhcp.network"
	// DerivedPrefix starts the names of the others.
	DerivedPrefix = "80-routerd-"
)

// In a profile the last value of a key wins, so these lines are added at its end.
const (
	// keepOthers stops networkd from removing the addresses that routerd has set.
	keepOthers = "\n[Network]\nKeepConfiguration=static\n"
	noDHCP     = "DHCP=no\n"
	onlyDHCPv6 = "DHCP=ipv6\n"
	onlyDHCPv4 = "DHCP=ipv4\n"
)

// Bootstrap returns the profiles of the bootstrap network.
func (w Wiring) Bootstrap() []netconfig.Profile {
	return append(w.Seeded.Profiles(), netconfig.Profile{Name: DHCPProfile, Content: w.DHCP})
}

// BesideDeadRouterd is Bootstrap for a router whose routerd has stopped. The kernel
// goes on forwarding for as long as the links keep their addresses.
func (w Wiring) BesideDeadRouterd() []netconfig.Profile {
	profiles := w.Bootstrap()
	for i, p := range profiles {
		profiles[i] = amend(p, keepOthers)
	}
	return profiles
}

// BesideGenerated returns the profiles for what Generate leaves out: IPv6, and stacked links.
func (w Wiring) BesideGenerated() (profiles []netconfig.Profile) {
	rest := netconfig.Config{Links: slices.Clone(w.Seeded.Links)}
	for i, link := range rest.Links {
		if !w.stacked(link) {
			rest.Links[i] = withoutIPv4(link)
		}
	}
	for _, p := range rest.Profiles() {
		profiles = append(profiles, amend(p, keepOthers))
	}
	if len(w.unseeded()) > 0 {
		// An advertisement still starts DHCPv6 if it says so.
		profiles = append(profiles, amend(netconfig.Profile{Name: DerivedPrefix + "ipv6.network", Content: w.DHCP}, keepOthers+noDHCP))
	}
	return profiles
}

// Keep returns the bootstrap profiles of some links, less the clients that
// routerd runs or serves there itself. Stacked links are kept together.
func (w Wiring) Keep(names []string, uses map[string]routerspec.Use) (profiles []netconfig.Profile) {
	stack := slices.ContainsFunc(w.Seeded.Links, func(l netconfig.Link) bool { return w.stacked(l) && slices.Contains(names, l.Name) })
	seeded := w.Seeded.Profiles()
	for i, link := range w.Seeded.Links {
		for _, p := range seeded {
			its := strings.HasPrefix(p.Name, fmt.Sprintf("%s%03d.", netconfig.ProfilePrefix, i))
			if its && (slices.Contains(names, link.Name) || stack && w.stacked(link)) {
				profiles = append(profiles, amend(p, yield(link, uses[link.Name])))
			}
		}
	}
	for _, card := range w.unseeded() {
		if slices.Contains(names, card.Name) {
			p := netconfig.Profile{Name: DerivedPrefix + "keep-" + card.Name + ".network", Content: w.DHCP}
			profiles = append(profiles, amend(p, "\n[Match]\nMACAddress="+card.MAC+"\n"+yield(netconfig.Link{DHCP4: true}, uses[card.Name])))
		}
	}
	return profiles
}

// yield returns the lines by which a kept link gets out of routerd's way.
func yield(link netconfig.Link, use routerspec.Use) string {
	if use == (routerspec.Use{}) {
		return ""
	}
	theirs4, theirs6 := use.DHCPv4Client || use.DHCPv4Server, use.DHCPv6Client || use.DHCPv6Server
	lines := keepOthers
	switch v4, v6 := link.DHCP4 && !theirs4, link.DHCP6 && !theirs6; {
	case v4 && v6:
	case v4:
		lines += onlyDHCPv4
	case v6:
		lines += onlyDHCPv6
	default:
		lines += noDHCP
	}
	if use.SendsRA {
		lines += "IPv6AcceptRA=no\n"
	}
	if theirs6 {
		lines += "\n[IPv6AcceptRA]\nDHCPv6Client=no\n"
	}
	return lines
}

// amend leaves alone a .netdev, and a profile that an overlay has emptied.
func amend(p netconfig.Profile, lines string) netconfig.Profile {
	if strings.HasSuffix(p.Name, ".network") && len(p.Content) > 0 {
		p.Content = slices.Concat(p.Content, []byte(lines))
	}
	return p
}
