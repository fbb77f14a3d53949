package fleet

import (
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// knownHost returns the line of known_hosts for the node's name and static addresses, or "".
func (c *checker) knownHost(key hostKey) string {
	if key.public == nil {
		return ""
	}
	names := []string{strings.ToLower(c.Hostname)}
	for _, claim := range c.claims {
		if address, ok := strings.CutPrefix(claim.what, "address "); ok && !slices.Contains(names, address) {
			names = append(names, address)
		}
	}
	return strings.Join(names, ",") + " " + key.line() + "\n"
}

// writeKnownHosts writes none for a fleet that has never had a host key.
func (r *run) writeKnownHosts(lines []string) error {
	if !r.owned[fleetdir.KnownHosts] {
		return nil
	}
	slices.Sort(lines)
	return r.update(file{fleetdir.KnownHosts, []byte(strings.Join(lines, "")), public})
}
