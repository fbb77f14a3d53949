package userdata

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// HostnameRejected reports whether the document names the node, by a name that cannot be used.
func (d *Document) HostnameRejected() bool {
	given := func(key string) bool {
		value := yamldoc.Get(d.merged, key)
		return !yamldoc.IsNull(value) && (value.Kind != yaml.ScalarNode || strings.TrimSpace(value.Value) != "")
	}
	return d.Config.Hostname == "" && (given("hostname") || given("fqdn"))
}

// MeantToLock reports whether a password or disable_root is in the document, or
// may be in its damaged text, even if its value could not be used.
func (d *Document) MeantToLock() bool {
	if d.Damaged {
		speaks := regexp.MustCompile(`passw(or)?d|disable[-_]root`).Match
		if d.text == nil || speaks(d.text) || slices.ContainsFunc(d.parts, func(p part) bool { return speaks(p.body) }) {
			return true
		}
	}
	for key, value := range yamldoc.Pairs(d.merged) {
		locks := false
		switch strings.ReplaceAll(key.Value, "-", "_") {
		case "password":
			locks = isFilled(value)
		case "disable_root":
			on, isBool := yamldoc.Bool(value.Value)
			locks = on || !isBool && isFilled(value)
		case "chpasswd":
			locks = value.Kind != yaml.MappingNode && isFilled(value) || hasFilledKey(value, "users", "list")
		case "user", "users":
			locks = hasFilledKey(value, "passwd", "hashed_passwd", "plain_text_passwd")
		}
		if locks {
			return true
		}
	}
	return false
}

func isFilled(n *yaml.Node) bool { return !yamldoc.IsNull(n) && (n.Value != "" || len(n.Content) > 0) }

// hasFilledKey looks for the keys at any depth.
func hasFilledKey(n *yaml.Node, keys ...string) bool {
	for key, value := range yamldoc.Pairs(n) {
		if slices.Contains(keys, strings.ReplaceAll(key.Value, "-", "_")) && isFilled(value) {
			return true
		}
	}
	return slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return hasFilledKey(child, keys...) })
}
