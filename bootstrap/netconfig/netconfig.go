// Package netconfig reads the network settings that seeds carry, and renders them
// as systemd-networkd profiles. The formats' own readers, cloud-init and netplan,
// are not in the image and have no Go library.
package netconfig

import (
	"bytes"
	"cmp"
	"net/netip"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
	"github.com/routerd-iso/routerd-iso/internal/netfile"
)

const (
	maxLinks    = 256
	maxValues   = 20_000
	maxProblems = 100
)

// Config is the bootstrap network that a seed asks for. Links that it does not
// name keep the image's DHCP profile.
type Config struct {
	Links []Link
}

// Kind tells a network card from the links that are built on cards.
type Kind string

// The kinds of link.
const (
	Ethernet Kind = "ethernet"
	VLAN     Kind = "vlan"
	Bond     Kind = "bond"
	Bridge   Kind = "bridge"
)

// Link is the settings of one link.
type Link struct {
	// ID is what the document calls the link.
	ID   string
	Kind Kind
	// An Ethernet link is found by MAC if it has one, else by Name and Driver,
	// which may be shell patterns. Any other link is created with Name and MAC.
	Name   string
	MAC    string
	Driver string
	MTU    int

	DHCP4 bool
	DHCP6 bool
	// AcceptRA is nil where networkd's default holds.
	AcceptRA *bool
	// DHCPMetric, NoDHCPRoutes and NoDHCPDNS adjust what an IPv4 lease brings.
	DHCPMetric   int
	NoDHCPRoutes bool
	NoDHCPDNS    bool

	Addresses []netip.Prefix
	Routes    []Route
	DNS       []netip.Addr
	Search    []string

	// Lower holds the IDs of a VLAN's parent, or of a bond's or bridge's members.
	Lower    []string
	VLANID   int
	BondMode string
	STP      bool
}

// Route is a static route. Via is the zero value for a route without a gateway.
type Route struct {
	To     netip.Prefix
	Via    netip.Addr
	Metric int
	OnLink bool
}

// DefaultRoute returns the route to everywhere through a gateway.
func DefaultRoute(gateway netip.Addr) Route {
	return Route{To: netip.PrefixFrom(gateway, 0).Masked(), Via: gateway}
}

// Gateways returns the next hops of the link's default routes.
func (l Link) Gateways() (gateways []netip.Addr) {
	for _, route := range l.Routes {
		if route.To.Bits() == 0 && route.Via.IsValid() {
			gateways = append(gateways, route.Via)
		}
	}
	return gateways
}

// Parse reads network-config of version 1 or 2, OpenStack's network_data.json or
// Debian's interfaces file, told apart by content. A link with a bad name, MAC or
// address is reported and left out, so that it stays on DHCP. Any other bad setting
// costs only itself. Empty data is no problem.
func Parse(name string, data []byte) (Config, diag.List) {
	b := builder{refused: map[string]bool{}}
	if text, problems := yamldoc.Text(name, data, yamldoc.Options{}); problems != nil {
		b.problems = problems
	} else if netfile.IsInterfaces(text) {
		b.interfaces(name, text)
	} else if b.document(name, text); b.problems.HasErrors() && len(b.links) == 0 {
		b.nameForeign(name, text)
	}
	config := b.finish()
	for i, p := range b.problems {
		if p.Severity == diag.Error {
			b.problems[i].Code = code.NetworkConfigInvalid
		}
	}
	b.problems.Sort()
	if len(b.problems) > maxProblems {
		last := diag.Warningf(code.TooManyProblems, "%d more problems are not shown", len(b.problems)-maxProblems)
		if last.File = name; b.problems.HasErrors() {
			last.Severity = diag.Error
		}
		b.problems = append(b.problems[:maxProblems], last)
	}
	return config, b.problems
}

func (b *builder) document(name string, text []byte) {
	if b.doc, b.problems = yamldoc.Parse(name, text, yamldoc.Options{MaxNodes: maxValues}); b.problems.HasErrors() {
		return
	}
	b.problems = append(b.problems, lint.Placeholders(b.doc)...)
	root := cmp.Or(yamldoc.Get(b.doc.Root, "network"), b.doc.Root)
	if root != b.doc.Root {
		b.besideNetwork()
	}
	switch version := yamldoc.Get(root, "version"); {
	case yamldoc.IsNull(root), root.Kind == yaml.MappingNode && len(root.Content) == 0:
	case yamldoc.Scalar(yamldoc.Get(root, "config")) == "disabled":
	case yamldoc.Scalar(version) == "1":
		b.version1(root)
	case yamldoc.Scalar(version) == "2":
		b.version2(root)
	case yamldoc.Get(root, "links") != nil:
		b.openStack(root)
	case version == nil && bytes.HasPrefix(text, []byte("#cloud-config")) && root == b.doc.Root && yamldoc.Get(root, "ethernets") == nil:
		b.fail(b.at(root), "it is user-data, not network-config")
	default:
		b.fail(b.at(cmp.Or(version, root)), `it has neither "version: 1" nor "version: 2"`)
	}
}

// besideNetwork names the keys that stand beside "network:", as a lost indentation leaves them.
func (b *builder) besideNetwork() {
	for key := range yamldoc.Pairs(b.doc.Root) {
		if key.Value != "network" {
			p := diag.Warningf(code.UnknownKey, `key %s is outside "network:", and is ignored`, yamldoc.Name(key.Value))
			b.problems = append(b.problems, b.doc.AtNode(p.WithHint("indent it, or move it to user-data"), key))
		}
	}
}

// nameForeign replaces the complaints about a file that is another system's.
func (b *builder) nameForeign(name string, text []byte) {
	if format, foreign := netfile.Foreign(text); foreign {
		b.problems = nil
		b.fail(diag.Problem{File: name, Hint: format.Hint}, "this is %s, which a node does not read", format.Name)
	}
}
