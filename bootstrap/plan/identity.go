package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// DefaultHostname is the name of a node that nothing names.
const DefaultHostname = "routerd-live"

// Identity is who a node is, and what its user-data asks for.
type Identity struct {
	Provider   source.Provider
	InstanceID string
	Hostname   string
	// Keys are the login user's authorized_keys lines.
	Keys []string
	// Config is the config disk's user-data over the provider's, over vendor-data.
	Config   userdata.Config
	UserData status.UserData
	Habits   Habits
	Network  Network
	// Kept is what the state disk holds for this node.
	Kept     state.Contents
	Problems diag.List

	names nodeNames
	// disk is the config disk that has a config for the node.
	disk configDisk
}

// Identify works out the identity. complete is false while part of the seed is
// still out on the network; the state disk then stands in for that part.
func (m *Machine) Identify(seed *source.Seed, complete bool) *Identity {
	id := &Identity{Provider: seed.Provider, InstanceID: seed.Meta.InstanceID, Problems: slices.Clone(seed.Problems)}
	lost := id.readDocuments(seed, m.diskWith(&id.Problems, "user-data", userDataPaths))
	// A lost document may well have named the node, so the provider's name then marks no clone.
	if id.Config.Hostname == "" && (!lost || !m.stateHasOwner()) {
		id.Config.Hostname = seed.Meta.Hostname
	}
	if id.Config.FQDN == "" && id.Config.Hostname == seed.Meta.Hostname {
		id.Config.FQDN = seed.Meta.FQDN
	}
	if m.State != nil {
		kept, problems := state.ReadAs(m.State, id.Config.Hostname)
		id.Kept, id.Problems = kept, append(id.Problems, problems...)
	}
	id.chooseHostname()
	id.names = namesOf(id.Hostname, m.NICs)
	id.disk = m.diskWithConfig(id)
	id.chooseKeys(seed, m.diskKeys(id), complete)
	id.Habits = m.habits(id, complete)
	id.Network = m.network(seed, &id.Problems)
	return id
}

func (m *Machine) stateHasOwner() bool {
	if m.State == nil {
		return false
	}
	kept, _ := state.Read(m.State) // Identify reports its problems.
	return kept.Identity.Hostname != ""
}

// readDocuments reports whether there was user-data of which nothing could be read.
func (id *Identity) readDocuments(seed *source.Seed, disk configDisk) (lost bool) {
	parse := func(name string, data []byte) *userdata.Document {
		doc, problems := userdata.Parse(name, data, userdata.Options{Mode: userdata.Node})
		id.Problems = append(id.Problems, problems...)
		return doc
	}
	user := parse("user-data", seed.UserData)
	lost = (id.Problems.Has("user_data_invalid") || id.Problems.Has("disk_unreadable")) && reflect.ValueOf(user.Config).IsZero()
	vendor := parse("vendor-data", seed.VendorData)
	id.Config = user.Over(vendor)
	described := user
	if data, name := disk.read(&id.Problems, userDataPaths...); len(data) > 0 {
		onDisk := parse("config-disk/"+name, data)
		id.Config = onDisk.Over(user, vendor)
		if user.SHA256 == "" {
			described = onDisk
		}
	}
	if described.SHA256 != "" {
		id.UserData = status.UserData{SHA256: &described.SHA256, Size: described.Size}
	}
	return lost
}

func (id *Identity) chooseHostname() {
	id.Hostname = cmp.Or(id.Config.Hostname, id.Kept.Identity.Hostname)
	switch {
	case id.Hostname == "":
		id.Hostname = DefaultHostname
		id.Problems = append(id.Problems, diag.Warningf("hostname_missing", "nothing names this node, so it is called %s", DefaultHostname).
			WithHint("set hostname in the user-data"))
	case id.Config.Hostname == "":
		id.Problems = append(id.Problems, diag.Warningf("identity_from_state", "no seed names this node, so it takes its name from the state disk"))
	}
}

// chooseKeys falls back on the state disk's keys only when the seed cannot
// speak for itself. Otherwise a key taken out of a seed would never stop working.
func (id *Identity) chooseKeys(seed *source.Seed, onDisk []string, complete bool) {
	keys := slices.Concat(id.Config.AuthorizedKeys, seed.Meta.AuthorizedKeys, onDisk)
	silent := id.Config.Hostname == "" || seed.Provider == source.None || id.Problems.HasErrors()
	if !complete || len(keys) == 0 && silent {
		keys = append(keys, id.Kept.Identity.AuthorizedKeys...)
	}
	seen := map[string]bool{}
	for _, key := range keys {
		if fingerprint := userdata.Fingerprint(key); fingerprint != "" && !seen[fingerprint] {
			seen[fingerprint] = true
			id.Keys = append(id.Keys, key)
		}
	}
}
