package netconfig

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// ProfilePrefix starts the name of every profile. It sorts before the image's
// DHCP profile, so these win for their links.
const ProfilePrefix = "70-routerd-bootstrap-"

// Profile is a file for one of systemd-networkd's directories.
type Profile struct {
	Name    string
	Content []byte
}

// Profiles renders the links, with settings that systemd 249 and later know.
func (c Config) Profiles() (profiles []Profile) {
	for i, l := range c.Links {
		name := fmt.Sprintf("%s%03d", ProfilePrefix, i)
		if l.Kind != Ethernet {
			profiles = append(profiles, Profile{name + ".netdev", l.netdev()})
		}
		var upper []Link
		for _, other := range c.Links {
			if slices.Contains(other.Lower, l.ID) {
				upper = append(upper, other)
			}
		}
		profiles = append(profiles, Profile{name + ".network", l.network(upper)})
	}
	return profiles
}

// unitFile writes systemd's syntax. It leaves out empty values and empty sections.
type unitFile struct {
	bytes.Buffer
	pending string
}

func (u *unitFile) section(name string) { u.pending = "[" + name + "]\n" }

func (u *unitFile) set(key string, value any) { u.setIf(value != "" && value != 0, key, value) }

func (u *unitFile) setIf(wanted bool, key string, value any) {
	if !wanted {
		return
	}
	if u.pending != "" && u.Len() > 0 {
		u.WriteString("\n")
	}
	fmt.Fprintf(u, "%s%s=%v\n", u.pending, key, value)
	u.pending = ""
}

func (l Link) netdev() []byte {
	var u unitFile
	u.section("NetDev")
	u.set("Name", l.Name)
	u.set("Kind", l.Kind)
	u.set("MACAddress", l.MAC)
	u.section("VLAN")
	u.setIf(l.Kind == VLAN, "Id", l.VLANID)
	u.section("Bond")
	u.setIf(l.Kind == Bond && l.BondMode != "", "Mode", l.BondMode)
	// Without monitoring, a bond never notices that a member is down.
	u.setIf(l.Kind == Bond, "MIIMonitorSec", "100ms")
	u.section("Bridge")
	u.setIf(l.Kind == Bridge, "STP", l.STP)
	return u.Bytes()
}

// network renders a link, given the links that are built on it.
func (l Link) network(upper []Link) []byte {
	var u unitFile
	l.match(&u, slices.ContainsFunc(upper, func(other Link) bool { return other.Kind == Bond }))
	u.section("Link")
	u.set("MTUBytes", l.MTU)
	u.set("RequiredForOnline", false)
	u.section("Network")
	u.set("DHCP", map[[2]bool]string{{false, false}: "no", {true, false}: "ipv4", {false, true}: "ipv6", {true, true}: "yes"}[[2]bool{l.DHCP4, l.DHCP6}])
	u.set("LLMNR", false)
	u.setIf(!l.hasAddresses() && len(upper) > 0, "LinkLocalAddressing", false)
	if l.AcceptRA != nil {
		u.set("IPv6AcceptRA", *l.AcceptRA)
	}
	for _, address := range l.Addresses {
		u.set("Address", address)
	}
	for _, server := range l.DNS {
		u.set("DNS", server)
	}
	u.set("Domains", strings.Join(l.Search, " "))
	for _, other := range upper {
		u.set(map[Kind]string{VLAN: "VLAN", Bond: "Bond", Bridge: "Bridge"}[other.Kind], other.Name)
	}
	l.leases(&u)
	l.routes(&u)
	return u.Bytes()
}

func (l Link) match(u *unitFile, bonded bool) {
	u.section("Match")
	switch {
	case l.Kind != Ethernet || l.MAC == "":
		u.set("Name", l.Name)
		u.set("Driver", l.Driver)
	case bonded:
		// A bond gives its members its own address.
		u.set("PermanentMACAddress", l.MAC)
	default:
		u.set("MACAddress", l.MAC)
	}
	// A VLAN, bond or bridge may have its card's address, but not its type.
	u.setIf(l.Kind == Ethernet, "Type", "ether")
}

func (l Link) leases(u *unitFile) {
	if l.DHCP4 {
		u.section("DHCPv4")
		u.set("ClientIdentifier", "mac")
		u.set("UseHostname", false)
		u.set("UseDomains", true)
		u.set("UseMTU", l.MTU == 0)
		u.set("RouteMetric", l.DHCPMetric)
		u.setIf(l.NoDHCPRoutes, "UseRoutes", false)
		u.setIf(l.NoDHCPDNS, "UseDNS", false)
	}
	u.section("DHCPv6")
	u.setIf(l.DHCP6, "DUIDType", "link-layer")
	u.setIf(l.DHCP6, "UseHostname", false)
	u.setIf(l.DHCP6, "WithoutRA", "solicit")
}

func (l Link) routes(u *unitFile) {
	for _, route := range l.Routes {
		u.section("Route")
		u.set("Destination", route.To)
		u.setIf(route.Via.IsValid(), "Gateway", route.Via)
		u.setIf(l.onLink(route), "GatewayOnLink", true)
		u.set("Metric", route.Metric)
	}
}
