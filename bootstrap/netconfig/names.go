package netconfig

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// isLoopback reports whether a link that is written as a card is lo.
func (l Link) isLoopback() bool {
	return l.Kind == Ethernet && l.MAC == "" && (l.Name == "lo" || strings.HasPrefix(l.Name, "lo:"))
}

// loopback keeps lo's name servers, since Proxmox puts those of every link there.
// An address on lo would pass for a sign that the node can be reached.
func (b *builder) loopback(d *draft) {
	b.dns, b.search = unique(append(b.dns, d.DNS...)), unique(append(b.search, d.Search...))
	if len(d.Routes) > 0 || slices.ContainsFunc(d.Addresses, func(p netip.Prefix) bool { return !p.Addr().IsLoopback() }) {
		d.skip("an address or route on the loopback, which is not a network card,", "set it in router.yaml")
	}
}

// dottedVLAN turns a card that is named like eno1.20 into that VLAN.
func (l *Link) dottedVLAN() bool {
	dot := strings.LastIndexByte(l.Name, '.')
	id, err := strconv.ParseUint(l.Name[dot+1:], 10, 16)
	if l.Kind != Ethernet || l.MAC != "" || dot < 1 || err != nil || !madeOf(l.Name, "_-.") {
		return false
	}
	l.Kind, l.Lower, l.VLANID, l.Driver = VLAN, []string{l.Name[:dot]}, int(id), ""
	return true
}

// imply notes the links that l is built on, for a notation in which they need no entry of their own.
func (b *builder) imply(at diag.Problem, l Link) {
	for _, name := range l.Lower {
		// A VLAN's parent is still a link that the seed does not set up, so it keeps DHCP.
		b.implied = append(b.implied, located[Link]{Link{ID: name, Kind: Ethernet, Name: name, DHCP4: l.Kind == VLAN}, at})
	}
}

func (b *builder) addImplied() {
	for len(b.implied) > 0 { // add may append to the list.
		lower := b.implied[0]
		b.implied = b.implied[1:]
		named := slices.IndexFunc(b.links, func(l located[Link]) bool { return l.value.Name == lower.value.ID })
		switch {
		case b.find(lower.value.ID) != nil || b.refused[lower.value.ID]:
		case named >= 0:
			b.rename(lower.value.ID, b.links[named].value.ID)
		default:
			b.add(lower.at, draft{Link: lower.value}, nil)
		}
	}
}

// rename points what is built on a link at the ID under which the document has it.
func (b *builder) rename(name, id string) {
	for _, upper := range b.links {
		if i := slices.Index(upper.value.Lower, name); i >= 0 {
			upper.value.Lower[i] = id
		}
	}
}
