package plan

import (
	"cmp"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

const rootUser = "root"

// setting is what the sources say of one thing. The state disk stands in for a setting
// only while it is unreadable. Otherwise one taken out of a seed would never stop working.
type setting int

const (
	absent setting = iota
	given
	// unreadable is a bad value, or none from a source that is damaged, missing or out of reach.
	unreadable
)

// settleLogin sets the keys, the login user and the habits.
func (m *Machine) settleLogin(id *Identity, docs documents, seed *source.Seed, complete bool) {
	unheard := !complete || id.Provider == source.None && id.UserData.SHA256 == nil
	lost := func(keys ...string) bool {
		says := docs.says(keys...)
		return says == unreadable || says == absent && unheard
	}
	habits, kept, config := m.keptHabits(id), id.Kept.Identity, &id.Config

	recalled := m.settleKeys(id, docs, seed, complete)

	lockGiven := config.HasPassword() || config.DisableRoot
	lockLost := !lockGiven && (docs.meantToLock() || habits.LockConsole && lost("password", "chpasswd", "disable_root"))
	id.Habits = Habits{
		KeepUplink:  config.Routerd.KeepUplinkDHCP || habits.KeepUplink && lost("routerd.keep_uplink_dhcp"),
		LockConsole: lockGiven || lockLost,
	}
	if len(config.KeepLinks) == 0 && lost("routerd.keep_links") {
		config.KeepLinks = kept.KeepLinks
	}
	// Remembered keys open only the account that they did.
	if !recalled && !lost("disable_root") {
		kept.Login.DisableRoot = false
	}
	if !recalled && !lost("user") {
		kept.Login = state.Login{DisableRoot: kept.Login.DisableRoot}
	}
	RecallLogin(config, kept.Login)
	m.dropUselessKeys(id)
	id.NeedsConsole = complete && !lockGiven && !id.HasKeys()
}

// settleKeys reports whether keys from the state disk are standing in.
func (m *Machine) settleKeys(id *Identity, docs documents, seed *source.Seed, complete bool) bool {
	config := &id.Config
	onDisk, diskProblems := m.diskKeys(id)
	id.Problems = append(id.Problems, diskProblems...)
	// Meta-data and a config disk have keys too, and a seed that does not even name the node is no word on them.
	othersLost := seed.Problems.HasErrors() || diskProblems.HasErrors() || config.Hostname == "" || id.Provider == source.None
	keys := slices.Concat(config.AuthorizedKeys, seed.Meta.AuthorizedKeys, onDisk)
	says := docs.says("ssh_authorized_keys")
	recallKeys := !complete || len(keys) == 0 && (says == unreadable || says == absent && othersLost)
	if recallKeys {
		keys = append(keys, id.Kept.Identity.AuthorizedKeys...)
	}
	id.setKeys(keys)
	return recallKeys && len(id.Kept.Identity.AuthorizedKeys) > 0
}

func (id *Identity) setKeys(keys []string) {
	seen := map[string]bool{}
	for _, key := range keys {
		if fingerprint := userdata.Fingerprint(key); fingerprint != "" && !seen[fingerprint] {
			seen[fingerprint] = true
			id.Keys = append(id.Keys, key)
		}
	}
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
	keep := state.Identity{Hostname: id.Config.Hostname, FQDN: id.Config.FullName(), Details: state.Details{
		OtherNames: id.otherNames,
		KeepLinks:  id.Config.KeepLinks,
		Login:      state.Login{User: user.Name, Sudo: user.Sudo, NoSudo: user.NoSudo, DisableRoot: id.Config.DisableRoot},
	}}
	if !id.loginDisabled {
		keep.AuthorizedKeys = slices.Concat(id.Keys, user.AuthorizedKeys)
	}
	return keep
}
