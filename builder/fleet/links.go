package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

// maxLinks is how many cards a Proxmox VM can have.
const maxLinks = 32

var linkName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`) })

// checkLinks leaves one plain word for each card.
func (c *checker) checkLinks() {
	c.Links = words(c.Links)
	if len(c.Links) > maxLinks {
		c.fail("links", fmt.Sprintf("links has %d names, and the limit is %d", len(c.Links), maxLinks), "put several networks on one card, as VLANs")
	} else if slices.ContainsFunc(c.Links, func(name string) bool { return !linkName().MatchString(name) }) {
		c.fail("links", `a link's name is up to 63 letters, digits, ".", "_" and "-"`, "write it like [wan, lan], or in a CSV cell: wan lan")
	}
}

// macs returns the MACs that the node expects its cards to have, in order.
func (p *prepared) macs() (macs []string) {
	if mac, err := netconfig.ParseMAC(p.MAC); err == nil {
		macs = append(macs, mac)
	}
	if !p.Network {
		return macs
	}
	config, _ := netconfig.Parse("", p.seed.Files[seed.NetworkFile]) // The seed has been checked.
	for _, link := range config.Links {
		if link.Kind == netconfig.Ethernet && link.MAC != "" && !slices.Contains(macs, link.MAC) {
			macs = append(macs, link.MAC)
		}
	}
	return macs
}
