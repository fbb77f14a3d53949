package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// DefaultHostname is the name of a node that nothing names.
const DefaultHostname = "routerd-live"

// naming is what the sources say of a node's hostname.
type naming struct {
	// given are the usable names, best first.
	given []string
	// lost says that a better name may have been given, and rejected that one was.
	lost, rejected bool
}

func (docs documents) naming(meta userdata.MetaData) (n naming) {
	for _, doc := range docs {
		if doc.Config.Hostname != "" {
			n.given = append(n.given, doc.Config.Hostname)
		} else if n.given == nil {
			n.rejected = n.rejected || doc.HostnameRejected()
			n.lost = n.lost || n.rejected || doc.Damaged
		}
	}
	if meta.Hostname != "" {
		n.given = append(n.given, meta.Hostname)
	}
	return n
}

// couldBe reports whether a node that has lost its best name is the owner of a
// state disk: it is if each name that it has left was the owner's too. With none
// on record to compare, names that a document tried to replace mark no clone.
func (n naming) couldBe(owner state.Identity) bool {
	isNew := func(name string) bool {
		same := func(known string) bool { return strings.EqualFold(known, name) }
		return !same(owner.Hostname) && !slices.ContainsFunc(owner.OtherNames, same)
	}
	return n.lost && owner.Hostname != "" && (!slices.ContainsFunc(n.given, isNew) || n.rejected && len(owner.OtherNames) == 0)
}

// chooseHostname sets id.Hostname and id.Kept, and leaves in id.Config only a name that was supplied.
func (m *Machine) chooseHostname(id *Identity, names naming, meta userdata.MetaData) {
	switch id.Config.Hostname {
	case "":
		id.Config.Hostname, id.Config.FQDN = meta.Hostname, meta.FQDN
	case meta.Hostname:
		id.Config.FQDN = cmp.Or(id.Config.FQDN, meta.FQDN)
	}
	if m.State != nil && names.lost {
		last, _ := state.Read(m.State) // ReadAs reports the problems.
		if names.couldBe(last.Identity) && !strings.EqualFold(id.Config.Hostname, last.Identity.Hostname) {
			id.Config.Hostname, id.Config.FQDN = "", ""
		}
	}
	if m.State != nil {
		kept, problems := state.ReadAs(m.State, id.Config.FullName())
		id.Kept, id.Problems = kept, append(id.Problems, problems...)
	}
	id.Hostname = cmp.Or(id.Config.Hostname, id.Kept.Identity.Hostname)
	switch {
	case id.Hostname == "":
		id.Hostname = DefaultHostname
		id.Problems = append(id.Problems, diag.Warningf(code.HostnameMissing, "nothing names this node, so it is called %s", DefaultHostname).
			WithHint("set hostname in the user-data"))
	case id.Config.Hostname == "":
		id.Problems = append(id.Problems, diag.Warningf(code.IdentityFromState, "no seed names this node, so it takes its name from the state disk"))
	}
	id.otherNames = slices.DeleteFunc(names.given, func(name string) bool { return strings.EqualFold(name, id.Hostname) })
	if names.lost || len(id.otherNames) == 0 {
		id.otherNames = id.Kept.Identity.OtherNames
	}
}
