package decide

import (
	"cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
)

// SetIdentity takes in what the sources now say of the node. If that makes it
// another node, it starts afresh from what the state disk holds for that one.
func (f *Facts) SetIdentity(id *plan.Identity, file func(path string) []byte) {
	if f.Identity == nil || f.Identity.Hostname != id.Hostname || !SameNode(f.Name(), fullName(id)) {
		f.Record = Record{Proven: KeptConfig(id.Kept.Config, file), Previous: KeptConfig(id.Kept.Previous, file)}
	}
	id.Kept.Config, id.Kept.Previous = nil, nil // The Record has them from here on.
	f.Identity, f.Keep, f.Offer, f.Fallback = id, id.ToKeep(), nil, nil
}

// Follows reports whether the node takes its config from orders.
func (f *Facts) Follows() bool { return f.Identity.Config.Routerd.Pointer.FollowURL != "" }

// Name is the node's hostname, with its domain if that is known.
func (f *Facts) Name() string { return fullName(f.Identity) }

func fullName(id *plan.Identity) string {
	return cmp.Or(id.Config.FullName(), id.Kept.Identity.FQDN, id.Hostname)
}

// SameNode compares two names. A domain counts if both have one.
func SameNode(a, b string) bool { return bundle.Metadata{Node: a}.IsFor(b) }

// SetCards binds the seed's network-config to the cards. dhcp is the image's profile.
func (f *Facts) SetCards(cards []netconfig.NIC, dhcp []byte) {
	wired, problems := wiring.Plan(f.Seed.Content.Network, cards, dhcp)
	f.Wiring = wired
	f.Notes.Set("wiring", problems...)
	b := &bundle.Bundle{Config: wired.Generate(f.Identity.Hostname)}
	f.Generated = NewConfig(b, status.Config{Source: status.FromDefault, SHA256: bundle.Digest(b.Config)}, func(string) []byte { return nil })
	f.Generated.Generated = true
}
