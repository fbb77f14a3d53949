package userdata

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// passwords reads chpasswd, and password if that names nobody.
func (r *reader) passwords(root *yaml.Node, c *Config) {
	expire := true
	r.fields(field{yamldoc.Get(root, "chpasswd"), "chpasswd"}, setters{
		"expire": r.setBool(&expire),
		"users":  func(f field) { c.Passwords = append(c.Passwords, r.passwordUsers(f)...) },
		"list":   func(f field) { c.Passwords = append(c.Passwords, r.passwordList(f)...) },
	})
	if f := (field{yamldoc.Get(root, "password"), "password"}); !yamldoc.IsNull(f.Node) {
		switch value := r.secretLine(f); {
		case value == "":
		case len(c.Passwords) == 0:
			c.Passwords = []Password{r.guessPassword(f, "", value)}
		case value != c.DefaultUser.HashedPassword:
			r.report(f.Node, diag.Warningf(code.KeySkipped, "password is skipped, because chpasswd names users").WithHint("add the login user to chpasswd.users"))
		}
	}
	c.ExpirePasswords = expire && len(c.Passwords) > 0
}

// secretLine reads a password, whose spaces count.
func (r *reader) secretLine(f field) string {
	text, err := checkLine(strings.TrimSuffix(r.text(f), "\n"))
	if err != nil {
		r.report(f.Node, problemAt(f.path, err))
	}
	return text
}

// guessPassword tells a hash, plain text and a request for a random one apart.
func (r *reader) guessPassword(f field, user, value string) Password {
	if value == "R" || value == "RANDOM" {
		return Password{User: user, Random: true}
	}
	if isHash(value) && !isPortableHash(value) {
		r.report(f.Node, diag.Warningf(code.UnportableHash, "%s is taken as a hash, but cloud-init would take this kind as plain text", f.path).
			WithHint("use chpasswd.users with type: hash"))
	}
	return Password{User: user, Value: value, Hashed: isHash(value)}
}

func (r *reader) passwordList(f field) (passwords []Password) {
	for _, item := range r.items(f) {
		for line := range strings.Lines(r.text(item)) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) == "" {
				continue
			}
			user, value, _ := strings.Cut(line, ":")
			user, badName := checkName(strings.TrimSpace(user))
			if _, badValue := checkLine(value); badName != nil || badValue != nil || value == "" {
				r.invalid(item, "has a line that is not user:password", "write one pair a line")
				continue
			}
			passwords = append(passwords, r.guessPassword(item, user, value))
		}
	}
	return passwords
}

func (r *reader) passwordUsers(f field) (passwords []Password) {
	for _, item := range r.list(f) {
		var p Password
		kind := "hash"
		if !r.errorFree(func() {
			r.fields(item, setters{
				"name":     r.setText(&p.User, checkName),
				"password": func(f field) { p.Value = r.secretLine(f) },
				"type":     r.setText(&kind, checkLine),
			})
		}) {
			continue
		}
		_, notHash := checkHash(p.Value)
		switch p.Hashed = kind == "hash"; {
		case p.User == "" || p.Value == "" && kind != "RANDOM":
			r.invalid(item, "needs a name and a password", "add what is missing")
		case kind == "RANDOM":
			passwords = append(passwords, Password{User: p.User, Random: true})
		case p.Hashed && notHash != nil:
			r.invalid(item, "has a password that is not a hash", "add type: text for plain text")
		case !p.Hashed && kind != "text":
			r.invalid(item, "has an unknown type", "use hash, text or RANDOM")
		default:
			passwords = append(passwords, p)
		}
	}
	return passwords
}

// HasPassword reports whether the document sets anybody's password.
func (c *Config) HasPassword() bool {
	for _, u := range append([]User{c.DefaultUser}, c.Users...) {
		if u.InitialHash != "" || u.HashedPassword != "" || u.PlainPassword != "" {
			return true
		}
	}
	return len(c.Passwords) > 0
}
