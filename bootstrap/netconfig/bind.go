package netconfig

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// NIC is an Ethernet card of the machine.
type NIC struct {
	Name   string
	MAC    string
	Driver string
}

// Bind gives each Ethernet link the name and MAC of its card, and a link whose
// pattern fits several cards comes once for each. nics are in the order of their
// buses: links are never renamed, so an "ethN" that has no MAC and is no card's
// name means the card at that index. A link without a card earns a warning and
// stays as it is, since its card may yet appear.
func (c Config) Bind(nics []NIC) (Config, diag.List) {
	var bound Config
	var problems diag.List
	taken := map[string]bool{}
	// A MAC is the firmer claim, so no name or pattern takes that card.
	for _, l := range c.Links {
		if l.Kind == Ethernet && l.MAC != "" {
			taken[l.MAC] = true
		}
	}
	for _, l := range c.Links {
		cards := l.cards(nics)
		if l.MAC == "" {
			cards = slices.DeleteFunc(cards, func(nic NIC) bool { return taken[strings.ToLower(nic.MAC)] })
		}
		if len(cards) == 0 {
			if l.Kind == Ethernet {
				problems = append(problems, diag.Warningf(code.NetworkLinkMissing, "no network card matches link %s of the network settings", strings.TrimSpace(yamldoc.Name(l.ID)+" "+l.MAC)).
					WithHint("compare its MAC address with the machine's"))
			}
			bound.Links = append(bound.Links, l)
		}
		for _, nic := range cards {
			l.Name, l.MAC, l.Driver = nic.Name, strings.ToLower(nic.MAC), ""
			taken[l.MAC] = true
			bound.Links = append(bound.Links, l)
		}
	}
	return bound, problems
}

func (l Link) cards(nics []NIC) (cards []NIC) {
	if l.Kind != Ethernet {
		return nil
	}
	fits := func(pattern, text string) bool {
		matched, _ := path.Match(pattern, text)
		return matched || pattern == ""
	}
	for _, nic := range nics {
		if l.MAC != "" && strings.EqualFold(l.MAC, nic.MAC) {
			return []NIC{nic}
		}
		if l.MAC == "" && fits(l.Name, nic.Name) && fits(l.Driver, nic.Driver) {
			cards = append(cards, nic)
		}
	}
	number, isEth := strings.CutPrefix(l.Name, "eth")
	if i, err := strconv.ParseUint(number, 10, 16); cards == nil && l.MAC == "" && isEth && err == nil && int(i) < len(nics) {
		return []NIC{nics[i]}
	}
	return cards
}
