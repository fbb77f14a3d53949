package plan

import (
	"cmp"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

const rootUser = "root"

// chooseKeys falls back on the state disk's keys only when the seed cannot
// speak for itself. Otherwise a key taken out of a seed would never stop working.
func (id *Identity) chooseKeys(seed *source.Seed, onDisk []string, complete bool) (fromState bool) {
	keys := slices.Concat(id.Config.AuthorizedKeys, seed.Meta.AuthorizedKeys, onDisk)
	silent := id.Config.Hostname == "" || seed.Provider == source.None || id.Problems.HasErrors()
	if !complete || len(keys) == 0 && silent {
		keys = append(keys, id.Kept.Identity.AuthorizedKeys...)
		fromState = len(id.Kept.Identity.AuthorizedKeys) > 0
	}
	seen := map[string]bool{}
	for _, key := range keys {
		if fingerprint := userdata.Fingerprint(key); fingerprint != "" && !seen[fingerprint] {
			seen[fingerprint] = true
			id.Keys = append(id.Keys, key)
		}
	}
	return fromState
}

// RecallLogin fills in what config does not say of the login user, so that keys
// open the account that they opened when the seed was last heard.
func RecallLogin(config *userdata.Config, kept state.Login) {
	config.DisableRoot = config.DisableRoot || kept.DisableRoot
	if user := &config.DefaultUser; user.Name == "" {
		user.Name = kept.User
		if user.Sudo == nil && !user.NoSudo {
			user.Sudo, user.NoSudo = kept.Sudo, kept.NoSudo
		}
	}
}

// dropUselessKeys keeps the status and the state disk from listing keys that open nothing.
func (m *Machine) dropUselessKeys(id *Identity) {
	if id.Config.DisableRoot && cmp.Or(id.Config.DefaultUser.Name, m.Image.LoginUser, rootUser) == rootUser {
		id.Keys, id.loginDisabled = nil, true
	}
}

// HasKeys reports whether an SSH key opens any account.
func (id *Identity) HasKeys() bool {
	return len(id.Keys)+len(id.Config.DefaultUser.AuthorizedKeys) > 0 ||
		slices.ContainsFunc(id.Config.Users, func(u userdata.User) bool { return len(u.AuthorizedKeys) > 0 })
}

// ToKeep returns what the state disk is to record. Only a supplied name can mark
// a clone, so the default is left out.
func (id *Identity) ToKeep() state.Identity {
	user := id.Config.DefaultUser
	keep := state.Identity{Hostname: id.Config.Hostname, Details: state.Details{
		OtherNames: id.otherNames,
		Login:      state.Login{User: user.Name, Sudo: user.Sudo, NoSudo: user.NoSudo, DisableRoot: id.Config.DisableRoot},
	}}
	if !id.loginDisabled {
		keep.AuthorizedKeys = slices.Concat(id.Keys, user.AuthorizedKeys)
	}
	return keep
}
