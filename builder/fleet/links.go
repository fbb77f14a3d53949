package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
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
