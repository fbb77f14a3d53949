package netconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// builder collects links from any of the formats, and checks them.
type builder struct {
	doc      *yamldoc.Document
	links    []located[Link]
	problems diag.List
	// These name no link of their own, and finish hands them out.
	dns    []netip.Addr
	search []string
	routes []located[Route]
	// implied are links that others are built on, and refused the IDs of those that had an error.
	implied []located[Link]
	refused map[string]bool
}

// located is a value with its position, kept in an otherwise empty problem.
type located[T any] struct {
	value T
	at    diag.Problem
}

func (b *builder) at(n *yaml.Node) diag.Problem { return b.doc.AtNode(diag.Problem{}, n) }

func (b *builder) fail(at diag.Problem, format string, args ...any) {
	at.Severity, at.Message = diag.Error, "cannot use the network settings: "+fmt.Sprintf(format, args...)
	b.problems = append(b.problems, at)
}

// decode fills a struct and reports whether every value was good. The formats
// have many more keys than a bootstrap network needs, so those only warn.
func (b *builder) decode(n *yaml.Node, path string, into any) bool {
	problems := b.doc.DecodeNode(n, path, into)
	for i, p := range problems {
		if p.Code == code.UnknownKey {
			problems[i].Severity, problems[i].Message = diag.Warning, p.Message+" is ignored"
		}
	}
	b.problems = append(b.problems, problems...)
	return !problems.HasErrors()
}

// decodeLink is decode for a link. It reports whether the part that core describes
// was good: a bad extra is reported, and left at its zero value.
func (b *builder) decodeLink(n *yaml.Node, path string, into, core any) bool {
	return b.decode(n, path, into) || b.readable(n, core)
}

func (b *builder) readable(n *yaml.Node, into any) bool {
	return !slices.ContainsFunc(b.doc.DecodeNode(n, "", into), func(p diag.Problem) bool { return p.Code != code.UnknownKey })
}

// add keeps a link if reading it gave no error and it passes the checks.
func (b *builder) add(at diag.Problem, d draft, err error) {
	if err == nil && d.isLoopback() {
		b.loopback(&d)
		b.note(at, d)
		return
	}
	dotted := d.dottedVLAN()
	repeats := func(other located[Link]) bool {
		return other.value.ID == d.ID || d.MAC != "" && d.MAC == other.value.MAC && d.Kind == Ethernet && other.value.Kind == Ethernet
	}
	switch err = cmp.Or(err, d.check()); {
	case err != nil:
		b.refused[d.ID] = true
		b.fail(at, "link %s: %v", yamldoc.Name(d.ID), err)
	case len(b.links) == maxLinks:
		b.fail(at, "there are more than %d links", maxLinks)
	case slices.ContainsFunc(b.links, repeats):
		b.fail(at, "link %s repeats the name or the MAC address of another", yamldoc.Name(d.ID))
	default:
		d.weed()
		b.note(at, d)
		b.links = append(b.links, located[Link]{d.Link, at})
		if dotted {
			b.imply(at, d.Link)
		}
	}
}

// note reports what was found in a link's extras.
func (b *builder) note(at diag.Problem, d draft) {
	for _, p := range unique(d.notes) {
		p.File, p.Line, p.Column, p.Message = at.File, at.Line, at.Column, "link "+yamldoc.Name(d.ID)+": "+p.Message
		b.problems = append(b.problems, p)
	}
}

func (l Link) check() error {
	switch {
	case l.Kind != Ethernet && (!madeOf(l.Name, "_-.") || len(l.Name) > 15):
		return errors.New(`its name must be up to 15 letters, digits, "_", "-" and "."`)
	case l.MAC == "" && l.Name == "" && l.Driver == "":
		return errors.New("it has neither a name nor a MAC address")
	case !isPattern(l.Name) || !isPattern(l.Driver):
		return errors.New("its name or driver is not one that a link can have")
	case l.Kind == VLAN && (l.VLANID < 1 || l.VLANID > 4094 || len(l.Lower) != 1):
		return errors.New("a VLAN needs a parent link and an id from 1 to 4094")
	case l.BondMode != "" && !slices.Contains(bondModes, l.BondMode):
		return errors.New("its bond mode is unknown")
	}
	return nil
}

// isPattern accepts a name, a shell pattern for one, or nothing.
func isPattern(text string) bool { return text == "" || madeOf(text, "_-.*?[]") && len(text) <= 64 }

func madeOf(text, extra string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && !strings.ContainsRune(extra, r)
	})
}

func (b *builder) find(id string) *Link {
	for i := range b.links {
		if b.links[i].value.ID == id {
			return &b.links[i].value
		}
	}
	return nil
}

func (l Link) hasAddresses() bool {
	return l.DHCP4 || l.DHCP6 || len(l.Addresses) > 0 || l.AcceptRA != nil && *l.AcceptRA
}

// linkTo returns the link on whose network a gateway is, or else the only one with an address.
func (b *builder) linkTo(gateway netip.Addr) *Link {
	var addressed []*Link
	for i := range b.links {
		l := &b.links[i].value
		if slices.ContainsFunc(l.Addresses, func(p netip.Prefix) bool { return p.Contains(gateway) }) {
			return l
		} else if l.hasAddresses() {
			addressed = append(addressed, l)
		}
	}
	if len(addressed) == 1 && gateway.IsValid() {
		return addressed[0]
	}
	return nil
}

func (b *builder) placeRoute(route located[Route]) {
	l := b.linkTo(route.value.Via)
	if l == nil {
		b.fail(route.at, "no link has a static address on the network of this route's gateway")
		return
	}
	d := draft{Link: *l}
	if d.takesRoute(route.value) {
		l.Routes = append(l.Routes, route.value)
	}
	b.note(route.at, d)
}

func (b *builder) finish() (c Config) {
	b.addImplied()
	b.dropUnsupported()
	for _, route := range b.routes {
		b.placeRoute(route)
	}
	for _, entry := range b.links {
		l := entry.value
		if l.hasAddresses() {
			l.DNS, l.Search = unique(slices.Concat(l.DNS, b.dns)), unique(slices.Concat(l.Search, b.search))
		}
		c.Links = append(c.Links, l)
	}
	if b.problems.HasErrors() {
		c.Links = withoutIdleCards(c.Links)
	}
	return c
}

// dropUnsupported removes each link that is built on one that is missing.
func (b *builder) dropUnsupported() {
	for i := 0; i < len(b.links); i++ {
		l := b.links[i].value
		if j := slices.IndexFunc(l.Lower, func(id string) bool { return id == l.ID || b.find(id) == nil }); j >= 0 {
			b.fail(b.links[i].at, "link %s is built on %s, which is not defined or cannot be used", yamldoc.Name(l.ID), yamldoc.Name(l.Lower[j]))
			b.links = slices.Delete(b.links, i, i+1)
			i = -1
		}
	}
}

// withoutIdleCards gives the members of a refused bond or VLAN back to DHCP.
func withoutIdleCards(links []Link) []Link {
	var used []string
	for _, l := range links {
		used = append(used, l.Lower...)
	}
	return slices.DeleteFunc(links, func(l Link) bool {
		return l.Kind == Ethernet && !l.hasAddresses() && !slices.Contains(used, l.ID)
	})
}

// maxResolvers bounds a link's name servers, and its search domains.
const maxResolvers = 32

func unique[T comparable](list []T) (out []T) {
	for _, item := range list {
		if len(out) < maxResolvers && !slices.Contains(out, item) {
			out = append(out, item)
		}
	}
	return out
}
