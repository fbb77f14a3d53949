package userdata

import (
	"bytes"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Presence is what a document has of a setting.
type Presence int

// The presences. Of several settings, Says returns the last of these that applies.
const (
	// Absent: the document was read whole, and the key is missing, null or blank.
	Absent Presence = iota
	// Lost: some of the document could not be read, and its text shows no sign of the key.
	Lost
	// Given: the key has a good value, which may be false or an empty list.
	Given
	// Garbled: some of the document could not be read, and that may hold the key.
	Garbled
	// Rejected: the key has a bad value, or a list with a bad item. Config has the good items.
	Rejected
)

// Unreadable reports whether the document may have meant something else than Config says.
func (p Presence) Unreadable() bool { return p != Absent && p != Given }

// Says tells what the document has of some settings, named as "hostname" or
// "routerd.keep_links". What follows a dot may stand at any depth below, so
// "users.passwd" is that of any user.
func (d *Document) Says(keys ...string) (p Presence) {
	for _, key := range keys {
		p = max(p, d.says(key))
	}
	return p
}

func (d *Document) says(key string) (p Presence) {
	top, inner, nested := strings.Cut(key, ".")
	for name, value := range yamldoc.Pairs(d.merged) {
		switch {
		case underscored(name.Value) != top:
		case !nested:
			p = max(p, d.presence(value))
		case d.rejected[value] == code.WrongType:
			p = Rejected
		default:
			p = max(p, d.presenceBelow(value, inner))
		}
	}
	switch {
	case p != Absent || !d.Damaged:
		return p
	case d.mentions(top) && d.mentions(inner):
		return Garbled
	}
	return Lost
}

func underscored(key string) string { return strings.ReplaceAll(key, "-", "_") }

func (d *Document) presence(value *yaml.Node) Presence {
	switch {
	case d.holdsRejected(value):
		return Rejected
	case value.Kind == yaml.ScalarNode && strings.TrimSpace(yamldoc.Scalar(value)) == "":
		return Absent
	}
	return Given
}

func (d *Document) holdsRejected(n *yaml.Node) bool {
	return d.rejected[n] != "" || slices.ContainsFunc(n.Content, d.holdsRejected)
}

func (d *Document) presenceBelow(n *yaml.Node, key string) (p Presence) {
	for name, value := range yamldoc.Pairs(n) {
		if underscored(name.Value) == key {
			p = max(p, d.presence(value))
		}
	}
	// An item without a usable name is dropped with all its keys.
	if p == Given && d.rejected[yamldoc.Get(n, "name")] != "" {
		return Rejected
	}
	for _, child := range n.Content {
		p = max(p, d.presenceBelow(child, key))
	}
	return p
}

// mentions is true of any word if the text could not even be decoded.
func (d *Document) mentions(word string) bool {
	holds := func(text []byte) bool {
		return bytes.Contains(bytes.ReplaceAll(text, []byte("-"), []byte("_")), []byte(word))
	}
	return d.text == nil || holds(d.text) || slices.ContainsFunc(d.parts, func(p part) bool { return holds(p.body) })
}

// HostnameRejected reports whether the document names the node, by a name that cannot be used.
func (d *Document) HostnameRejected() bool {
	return d.Config.Hostname == "" && d.Says("hostname", "fqdn") == Rejected
}

// MeantToLock reports whether a password or disable_root is in the document, or
// may be in its damaged text, even if its value could not be used.
func (d *Document) MeantToLock() bool {
	return d.Config.HasPassword() || d.Config.DisableRoot || Garbled <= d.Says("disable_root", "password", "chpasswd.users", "chpasswd.list",
		"user.passwd", "user.hashed_passwd", "user.plain_text_passwd", "users.passwd", "users.hashed_passwd", "users.plain_text_passwd")
}
