package netconfig

import (
	"net/netip"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/hostaddr"
)

// draft is a link that is being read. Only a fault in how it is found or in its
// addresses costs the link. Any other setting is an extra, and costs only itself.
type draft struct {
	Link
	// notes have no position yet.
	notes diag.List
}

// skip notes an extra that is valid elsewhere, but that a node cannot carry out.
func (d *draft) skip(what, hint string) {
	d.notes = append(d.notes, diag.Warningf(code.NetworkSettingIgnored, "%s is left out", what).WithHint("%s", hint))
}

// refuse notes an extra that is wrong anywhere.
func (d *draft) refuse(reason string) {
	d.notes = append(d.notes, diag.Errorf(code.NetworkConfigInvalid, "%s", reason))
}

// doubt notes a setting that is carried out, but looks like a slip.
func (d *draft) doubt(what, hint string) {
	d.notes = append(d.notes, diag.Warningf(code.NetworkConfigInvalid, "%s", what).WithHint("%s", hint))
}

// addRoute takes the result of reading a route. A bad gateway has been reported.
func (d *draft) addRoute(via address, route Route, err error) {
	switch {
	case via.bad:
	case err != nil:
		d.refuse(err.Error())
	default:
		d.Routes = append(d.Routes, route)
	}
}

// weed removes the extras that the kernel or networkd would refuse.
func (d *draft) weed() {
	if d.MTU != 0 && (d.MTU < 68 || d.MTU > 65535) {
		d.MTU = 0
		d.refuse("its MTU must be from 68 to 65535")
	}
	d.Addresses = slices.DeleteFunc(d.Addresses, func(p netip.Prefix) bool { return !d.takesAddress(p) })
	// A copy, since takesRoute looks at the other routes.
	d.Routes = slices.DeleteFunc(slices.Clone(d.Routes), func(r Route) bool { return !d.takesRoute(r) })
	d.DNS = slices.DeleteFunc(d.DNS, func(server netip.Addr) bool {
		if !hostaddr.IsServer(server) {
			d.skip("a name server that is not a host's address", "write it like 192.0.2.53")
		}
		return !hostaddr.IsServer(server)
	})
}

func (d *draft) takesAddress(p netip.Prefix) bool {
	const hint = "write it like 192.0.2.7/24"
	if !hostaddr.IsHost(p.Addr()) {
		d.skip("an address that no host can have", hint)
		return false
	}
	if hostaddr.IsReserved(p, p.Addr()) {
		d.doubt("an address is that of the network or its broadcast, not a host's", hint)
	}
	return true
}

func (d *draft) takesRoute(r Route) bool {
	const notNeighbour, hint = "gateway is not another host on the network", "correct the gateway or the address"
	switch link := hostaddr.Link(d.Addresses); {
	case !r.Via.IsValid():
	case link.IsNeighbour(r.Via):
		if link.IsStray(r.Via) && !d.vouchesFor(r) {
			d.doubt("a gateway is outside the link's networks, and is taken to be on the link", "correct it or, if that is meant, add on-link: true or make the address a /32 or /128")
		}
	case r.Via.Is4() && link.Contains(r.Via) && link.Contains(r.Via.Next()):
		// The kernel takes the link's own IPv4 address and its network's, but not the broadcast.
		d.doubt("a "+notNeighbour, hint)
	default:
		d.skip("a route whose "+notNeighbour, hint)
		return false
	}
	return true
}

// vouchesFor reports whether the link says how a gateway outside its static networks is reached.
func (l Link) vouchesFor(r Route) bool {
	dynamic := l.DHCP4
	if r.Via.Is6() {
		dynamic = l.DHCP6 || l.AcceptRA != nil && *l.AcceptRA
	}
	return r.OnLink || dynamic || slices.ContainsFunc(l.Routes, func(direct Route) bool { return !direct.Via.IsValid() && direct.To.Contains(r.Via) })
}

// onLink reports whether the kernel must be told that a route's gateway is on the link.
// That does no harm where a lease turns out to cover the gateway.
func (l Link) onLink(r Route) bool {
	return r.Via.IsValid() && (r.OnLink || !hostaddr.Link(l.Addresses).Contains(r.Via))
}
