package userdata

import (
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const defaultUser = "default"

// userEntry is one mention of a user: a name, and the settings if any.
type userEntry struct {
	name     string
	settings field
}

// users reads user and users. Where a name is repeated, the first value of each
// setting wins.
func (r *reader) users(root *yaml.Node, c *Config) {
	user, users := yamldoc.Get(root, "user"), yamldoc.Get(root, "users")
	var entries []userEntry
	login := defaultUser
	if !yamldoc.IsNull(user) {
		if entries = r.userEntries(field{user, "user"}); len(entries) > 0 {
			login = entries[0].name
		}
	}
	entries = append(entries, r.userList(field{users, "users"})...)
	var names []string
	settings := map[string]field{}
	for _, entry := range entries {
		if entry.name == defaultUser {
			entry.name = login
		}
		if earlier, repeated := settings[entry.name]; repeated {
			entry.settings.Node = overlay(earlier.Node, entry.settings.Node)
		} else {
			names = append(names, entry.name)
		}
		settings[entry.name] = entry.settings
	}
	c.NoDefaultUser = !yamldoc.IsNull(users) && !slices.Contains(names, login)
	for _, name := range names {
		u := r.user(settings[name])
		if name != defaultUser {
			u.Name = name
		}
		if name == login {
			c.DefaultUser = u
		} else {
			c.Users = append(c.Users, u)
		}
	}
}

func (r *reader) userList(f field) (entries []userEntry) {
	if f.Node == nil || f.Kind != yaml.MappingNode {
		for _, item := range r.items(f) {
			entries = append(entries, r.userEntries(item)...)
		}
		return entries
	}
	// The old form maps each name to its settings, or to true.
	for key, value := range yamldoc.Pairs(f.Node) {
		name := r.checked(field{key, f.path}, checkName)
		wanted := value.Kind == yaml.MappingNode
		if !wanted {
			r.setBool(&wanted)(field{value, f.path + "[]"})
			value = emptyMap()
		}
		if name != "" && wanted {
			entries = append(entries, userEntry{name, field{value, f.path + "[]"}})
		}
	}
	return entries
}

func (r *reader) userEntries(f field) (entries []userEntry) {
	if f.Kind != yaml.MappingNode {
		for _, name := range r.names(f) {
			entries = append(entries, userEntry{name, field{emptyMap(), f.path}})
		}
		return entries
	}
	name := defaultUser
	if given := yamldoc.Get(f.Node, "name"); given != nil {
		if yamldoc.IsNull(given) {
			r.invalid(field{given, f.path + ".name"}, "is empty", "name the user")
		}
		if name = r.checked(field{given, f.path + ".name"}, checkName); name == "" {
			return nil
		}
	}
	return []userEntry{{name, f}}
}

// names reads a list of user or group names, or text with commas between them.
func (r *reader) names(f field) (names []string) {
	for _, item := range r.items(f) {
		for word := range strings.SplitSeq(r.text(item), ",") {
			if word = strings.TrimSpace(word); word == "" {
				continue
			}
			if name, err := checkName(word); err == nil {
				names = append(names, name)
			} else {
				r.report(item.Node, problemAt(f.path, err))
			}
		}
	}
	return names
}

func (r *reader) user(f field) User {
	var u User
	locked, uid := true, ""
	r.fields(f, setters{
		"name":                ignore,
		"gecos":               r.setText(&u.Gecos, checkPasswdField),
		"homedir":             r.setText(&u.Home, checkAbsolute),
		"shell":               r.setText(&u.Shell, checkAbsolute),
		"primary_group":       r.setText(&u.PrimaryGroup, checkName),
		"groups":              func(f field) { u.Groups = r.names(f) },
		"uid":                 r.setText(&uid, checkNumber),
		"system":              r.setBool(&u.System),
		"no_create_home":      r.setBool(&u.NoCreateHome),
		"no_user_group":       r.setBool(&u.NoUserGroup),
		"expiredate":          r.setText(&u.ExpireDate, checkDate),
		"inactive":            r.setText(&u.Inactive, checkNumber),
		"sudo":                func(f field) { u.Sudo = r.sudo(f); u.NoSudo = u.Sudo == nil },
		"passwd":              r.setText(&u.InitialHash, checkHash),
		"hashed_passwd":       r.setText(&u.HashedPassword, checkHash),
		"plain_text_passwd":   func(f field) { u.PlainPassword = r.secretLine(f) },
		"lock_passwd":         r.setBool(&locked),
		"ssh_authorized_keys": func(f field) { u.AuthorizedKeys = r.sshKeys(f, u.AuthorizedKeys) },
	})
	u.UnlockPassword = !locked
	if number, err := strconv.Atoi(uid); err == nil {
		u.UID = &number
	}
	if keys := yamldoc.Get(f.Node, "ssh_authorized_keys"); u.AuthorizedKeys != nil && (u.System || u.NoCreateHome) {
		r.report(firstOf(keys, f.Node), diag.Errorf(code.InvalidValue, "%s has SSH keys but no home directory to keep them in", f.path).
			WithHint("remove system and no_create_home, or the keys"))
		u.AuthorizedKeys = nil
	}
	return u
}

func (r *reader) sudo(f field) (rules []string) {
	for _, item := range r.items(f) {
		if on, isBool := yamldoc.Bool(item.Value); on {
			r.invalid(f, "must be a sudoers rule or false", `write sudo: "ALL=(ALL) NOPASSWD:ALL"`)
		} else if rule := r.checked(item, checkLine); rule != "" && !isBool {
			rules = append(rules, rule)
		}
	}
	return rules
}
