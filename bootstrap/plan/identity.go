package plan

import (
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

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
	// DiskUserData is the config disk's document.
	DiskUserData []byte
	Habits       Habits
	// NeedsConsole says that a lock which is only guessed or remembered must not
	// hold, because the node has no other way in and is not waiting for one.
	NeedsConsole bool
	Network      Network
	// Kept is what the state disk holds for this node.
	Kept     state.Contents
	Problems diag.List

	otherNames []string
	// loginDisabled says that the login user is root, and root is disabled.
	loginDisabled bool
	names         nodeNames
	// disk is the config disk that has a config for the node.
	disk configDisk
}

// Identify works out the identity. complete is false while part of the seed is
// still out on the network; the state disk then stands in for that part.
func (m *Machine) Identify(seed *source.Seed, complete bool) *Identity {
	id := &Identity{Provider: seed.Provider, InstanceID: seed.Meta.InstanceID, Problems: slices.Clone(seed.Problems)}
	docs := m.readDocuments(id, seed)
	m.chooseHostname(id, docs.naming(seed.Meta), seed.Meta)
	id.names = namesOf(id.Hostname, m.NICs)
	id.disk = m.diskWithConfig(id)
	m.settleLogin(id, docs, seed, complete)
	id.Network = m.network(seed, &id.Problems)
	return id
}
