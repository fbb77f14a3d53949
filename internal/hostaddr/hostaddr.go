// Package hostaddr holds the rules for a link's addresses, gateways and name
// servers, which are the same in a fleet file and in a network-config.
package hostaddr

import (
	"net/netip"
	"slices"
)

// IsHost reports whether one machine on a link can have the address.
func IsHost(addr netip.Addr) bool {
	return (addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast()) && addr.Zone() == ""
}

// IsServer is IsHost for a service, which may also run on the node itself.
func IsServer(addr netip.Addr) bool { return IsHost(addr) || addr.IsLoopback() && addr.Zone() == "" }

// IsReserved reports whether addr is the first or last address of an IPv4 network.
// A /31 or /32 has neither.
func IsReserved(network netip.Prefix, addr netip.Addr) bool {
	return addr.Is4() && network.Bits() < 31 && network.Contains(addr) && (!network.Contains(addr.Prev()) || !network.Contains(addr.Next()))
}

// Link is a link's static addresses.
type Link []netip.Prefix

// Contains reports whether addr is in one of the link's networks. Every link has IPv6's link-local one.
func (l Link) Contains(addr netip.Addr) bool {
	return addr.Is6() && addr.IsLinkLocalUnicast() || slices.ContainsFunc(l, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// IsNeighbour reports whether a gateway can be another host on the link.
func (l Link) IsNeighbour(gateway netip.Addr) bool {
	return IsHost(gateway) && !slices.ContainsFunc(l, func(p netip.Prefix) bool { return p.Addr() == gateway || IsReserved(p, gateway) })
}

// IsStray reports whether a gateway lies outside the link's networks with no sign
// that this is meant. The signs are a link-local gateway, an address that is a
// network by itself, and IPv6 that is left to router advertisements.
func (l Link) IsStray(gateway netip.Addr) bool {
	family := slices.DeleteFunc(slices.Clone(l), func(p netip.Prefix) bool { return p.Addr().Is4() != gateway.Is4() })
	meant := gateway.IsLinkLocalUnicast() || slices.ContainsFunc(family, netip.Prefix.IsSingleIP) || gateway.Is6() && len(family) == 0
	return !meant && !l.Contains(gateway)
}
