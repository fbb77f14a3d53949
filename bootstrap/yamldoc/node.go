package yamldoc

import (
	"iter"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// Pairs yields the keys and values of a map, and nothing for any other node.
func Pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(n.Content) && yield(n.Content[i], n.Content[i+1]); {
			i += 2
		}
	}
}

// Items returns the items of a list. A null has none, and any other value counts
// as a list of one.
func Items(n *yaml.Node) []*yaml.Node {
	switch {
	case IsNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// Get follows a path of keys (strings) and list indexes (ints). It returns nil
// where the path leads nowhere.
func Get(n *yaml.Node, path ...any) *yaml.Node {
	for _, step := range path {
		_, n = child(n, step)
	}
	return n
}

func child(n *yaml.Node, step any) (key, value *yaml.Node) {
	if i, isIndex := step.(int); isIndex {
		if items := Items(n); i >= 0 && i < len(items) {
			return items[i], items[i]
		}
	}
	for key, value := range Pairs(n) {
		if key.Value == step {
			return key, value
		}
	}
	return nil, nil
}

// At returns p placed at the value that path leads to, as for Get, or as far
// along the path as the document goes. A nil Document leaves p as it is.
func (d *Document) At(p diag.Problem, path ...any) diag.Problem {
	if d == nil {
		return p
	}
	n, at := d.Root, d.Root
	for _, step := range path {
		key, value := child(n, step)
		if value == nil {
			break
		}
		// A block starts on the line after its key, and the key reads better.
		if n, at = value, value; value.Kind != yaml.ScalarNode {
			at = key
		}
	}
	return d.AtNode(p, at)
}

// AtNode returns p placed at a node of this document.
func (d *Document) AtNode(p diag.Problem, n *yaml.Node) diag.Problem {
	p.File, p.Line, p.Column = d.Name, n.Line, n.Column
	return p
}

// IsNull reports whether a value is absent, empty, "~" or "null".
func IsNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

// Scalar returns the source text of a single value, and "" for anything else.
func Scalar(n *yaml.Node) string {
	if IsNull(n) || n.Kind != yaml.ScalarNode {
		return ""
	}
	return n.Value
}

// Bool reads true, yes, on and 1, and their opposites, in any letter case.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

// Describe names the kind of a value for a message, without showing it.
func Describe(n *yaml.Node) string {
	switch {
	case IsNull(n):
		return "nothing"
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Tag == "!!int" || n.Tag == "!!float":
		return "a number"
	case n.Tag == "!!bool":
		return "true or false"
	}
	return "text"
}
