package userdata

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Review returns warnings about a document that is valid but, if it is all that
// a node gets, probably not what was meant.
func (d *Document) Review() (problems diag.List) {
	warn := func(p diag.Problem, n *yaml.Node) {
		if n != nil {
			p = d.origin.locate(p, n)
		}
		p.File = cmp.Or(p.File, d.name)
		problems = append(problems, p)
	}
	c := &d.Config
	if len(d.merged.Content)+len(c.Scripts) > 0 && c.Hostname == "" && yamldoc.IsNull(yamldoc.Get(d.merged, "hostname")) {
		warn(diag.Warningf(code.HostnameMissing, "the document gives no hostname").WithHint("add one, unless meta-data or --hostname does"), firstOf(d.merged, nil))
	}
	if c.NoDefaultUser {
		warn(diag.Warningf(code.UsersWithoutDefault, `users leaves out "default", so to cloud-init there is no login user for the top-level keys and password`).
			WithHint(`add "- default" to the list`), keyOf(d.merged, "users"))
	}
	for _, p := range c.CheckLogin("root") {
		warn(p.WithHint("name another login user, unless the image has one: --login-user, login_user in a fleet, or user in user-data"), yamldoc.Get(d.merged, "disable_root"))
	}
	if p := c.Routerd.Pointer; p.SHA256 == "" && p.PublicKey == "" && p.SignatureURL == "" && mayBePublic(p.URL) {
		warn(diag.Warningf(code.DigestRequired, "config_url has neither a digest nor a signature, so a node refuses it unless the server's address is private").
			WithHint("add config_sha256 or config_public_key, or build the image with trusted_keys"), new(reader).anySpelling(d.merged, "config_url").Node)
	}
	if p := c.Routerd.Pointer; p.SHA256 == "" && p.PublicKey == "" && p.SignatureURL != "" {
		warn(diag.Warningf(code.PointerIncomplete, "config_signature_url has no effect unless the image has trusted_keys").
			WithHint("add config_public_key"), yamldoc.Get(d.merged, "routerd", "config_signature_url"))
	}
	if p := c.Routerd.Pointer; p.FollowURL != "" && p.PublicKey == "" {
		warn(diag.Warningf(code.PointerIncomplete, "follow_url has no key, so a node refuses every order unless the image has trusted_keys").
			WithHint("add config_public_key"), yamldoc.Get(d.merged, "routerd", "follow_url"))
	}
	return problems
}

// CheckLogin warns if disable_root leaves no account that a key opens, on an image with that login user.
func (c Config) CheckLogin(imageUser string) diag.List {
	hasKeys := func(u User) bool { return len(u.AuthorizedKeys) > 0 }
	if !c.DisableRoot || cmp.Or(c.DefaultUser.Name, imageUser) != "root" || hasKeys(c.DefaultUser) || slices.ContainsFunc(c.Users, hasKeys) {
		return nil
	}
	return diag.List{diag.Warningf(code.LoginDisabled, "no SSH key opens this node: the login user is root, and disable_root is true").
		WithHint("name another login user with the key user")}
}

func keyOf(n *yaml.Node, name string) *yaml.Node { return n.Content[indexOf(n)[name]] }

// mayBePublic judges a URL's host without resolving it.
func mayBePublic(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	host := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
	if addr, err := netip.ParseAddr(host); err == nil {
		return !addr.IsLoopback() && !addr.IsPrivate() && !addr.IsLinkLocalUnicast()
	}
	return strings.Contains(host, ".") && !slices.ContainsFunc([]string{".localhost", ".local", ".internal", ".lan", ".home.arpa"},
		func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}
