package userdata

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// mergeParts merges each part into those before it, by that part's own rules.
func (r *reader) mergeParts(parts []part) *yaml.Node {
	merged := emptyMap()
	for _, p := range parts {
		if p.root == nil {
			continue
		}
		next, err := r.mergePart(merged, p)
		if err != nil {
			r.droppedPart = true
			r.report(cmp.Or(mergeDeclaration(p.root), p.root),
				diag.Errorf(code.InvalidMergeRule, "cannot use the merge rules: %v", err).WithHint("write, for example, %s", seedMergeType))
			continue
		}
		merged = next
	}
	return merged
}

func (r *reader) mergePart(earlier *yaml.Node, p part) (*yaml.Node, error) {
	declaration := mergeDeclaration(p.root)
	rules, err := rulesOf(declaration, p.mergeType)
	if err != nil {
		return nil, err
	}
	if _, present := rules["dict"]; !present {
		return nil, errors.New("without a dict() rule the whole part is dropped")
	}
	m := &merger{reader: r, rules: rules, declared: p.mergeType != "" || declaration != nil}
	merged := m.merge(earlier, without(p.root, "merge_how", "merge_type"), "")
	return merged, m.err
}

// merger follows cloud-init's code, which differs from its manual. It changes
// neither of the trees that it is given.
type merger struct {
	*reader
	rules mergeRules
	// declared is false where the part has the default rules for want of any.
	declared bool
	err      error
}

// merge picks the merger by the type of the earlier value.
func (m *merger) merge(earlier, later *yaml.Node, path string) *yaml.Node {
	_, present := m.rules[mergerFor(earlier)]
	switch {
	case !present:
		return m.keep(earlier, later, path)
	case earlier.Kind == yaml.MappingNode:
		return m.mergeMap(earlier, later, path)
	case earlier.Kind == yaml.SequenceNode:
		return m.mergeList(earlier, later, path)
	case !m.rules.has("str", "append"):
		return later
	case mergerFor(later) != "str":
		return m.clash(earlier, later, path)
	}
	joined := m.derive(earlier, nil)
	joined.Value, joined.Style = earlier.Value+later.Value, yaml.DoubleQuotedStyle
	return joined
}

func mergerFor(n *yaml.Node) string {
	if n.Kind == yaml.MappingNode {
		return "dict"
	}
	if n.Kind == yaml.SequenceNode {
		return "list"
	}
	// cloud-init reads YAML 1.1, where a bare yes, no, on or off is not text.
	if _, isBool := yamldoc.Bool(n.Value); n.Tag != "!!str" || isBool && n.Style == 0 {
		return ""
	}
	return "str"
}

// recurses reports whether a merger's options descend into a later value.
func (m *merger) recurses(merger string, later *yaml.Node) bool {
	switch mergerFor(later) {
	case "dict":
		return merger == "dict" || m.rules.has(merger, "recurse_dict")
	case "list":
		return m.rules.has(merger, "recurse_list", "recurse_array")
	case "str":
		return m.rules.has(merger, "recurse_str")
	}
	return false
}

func (m *merger) mergeMap(earlier, later *yaml.Node, path string) *yaml.Node {
	if later.Kind != yaml.MappingNode {
		return m.keep(earlier, later, path)
	}
	content, index := slices.Clone(earlier.Content), indexOf(earlier)
	for key, value := range yamldoc.Pairs(later) {
		i, present := index[key.Value]
		inner := strings.TrimPrefix(path+"."+key.Value, ".")
		switch {
		case !present:
			content = append(content, key, value)
		case yamldoc.IsNull(value) && m.rules.has("dict", "allow_delete"):
			content[i], content[i+1] = nil, nil
		case m.rules.has("dict", "replace"):
			if !m.declared && !equal(content[i+1], value) {
				m.report(key, diag.Warningf(code.MergeReplaced, "this part replaces the key %s of an earlier part", yamldoc.Name(inner)).
					WithHint("merge rules do not carry forward: to add to it, give this part merge_how: %s", seedMergeType))
			}
			content[i], content[i+1] = key, value
		case m.recurses("dict", value):
			content[i+1] = m.merge(content[i+1], value, inner)
		default:
			m.keep(content[i+1], value, inner)
		}
	}
	return m.derive(earlier, slices.DeleteFunc(content, func(n *yaml.Node) bool { return n == nil }))
}

func (m *merger) mergeList(earlier, later *yaml.Node, path string) *yaml.Node {
	items := later.Content
	if later.Kind != yaml.SequenceNode {
		// Python takes a map as the list of its keys.
		items = nil
		for key := range yamldoc.Pairs(later) {
			items = append(items, key)
		}
	}
	switch adds := m.rules.has("list", "append", "prepend"); {
	case adds && later.Kind == yaml.ScalarNode:
		return m.clash(earlier, later, path)
	case m.rules.has("list", "append"):
		return m.derive(earlier, slices.Concat(earlier.Content, items))
	case adds:
		return m.derive(earlier, slices.Concat(items, earlier.Content))
	case m.rules.has("list", "no_replace") && !m.rules.has("list", "replace"):
		if later.Kind == yaml.MappingNode && len(earlier.Content) > 0 && len(items) > 0 {
			return m.clash(earlier, later, path)
		}
		return m.keep(earlier, later, path)
	case later.Kind != yaml.SequenceNode:
		return later
	}
	content := slices.Clone(earlier.Content)
	for i, item := range items {
		switch {
		case i == len(content):
			m.report(item, diag.Warningf(code.MergeIgnored, "the items of %s from here on are ignored: list() replaces item by item", yamldoc.Name(path)).WithHint("use list(append)"))
			return m.derive(earlier, content)
		case m.recurses("list", item):
			content[i] = m.merge(content[i], item, path)
		default:
			content[i] = item
		}
	}
	return m.derive(earlier, content)
}

// keep returns the earlier value, and warns if that loses anything.
func (m *merger) keep(earlier, later *yaml.Node, path string) *yaml.Node {
	if !yamldoc.IsNull(later) && !equal(earlier, later) {
		m.report(later, diag.Warningf(code.MergeIgnored, "this value of %s is ignored: the platform's settings or an earlier part set it, and win", yamldoc.Name(path)).
			WithHint("remove one of the two, or set merge_how"))
	}
	return earlier
}

// clash fails the part. Here cloud-init drops it too, or, for text that is added
// to a list, makes an item of each character.
func (m *merger) clash(earlier, later *yaml.Node, path string) *yaml.Node {
	m.err = fmt.Errorf("they would merge %s into %s at %s", yamldoc.Describe(later), yamldoc.Describe(earlier), yamldoc.Name(path))
	return earlier
}

// derive returns a new node in the place of n.
func (m *merger) derive(n *yaml.Node, content []*yaml.Node) *yaml.Node {
	out := *n
	out.Content = content
	m.origin[&out] = m.origin[n]
	return &out
}

func indexOf(n *yaml.Node) map[string]int {
	index := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		index[n.Content[i].Value] = i
	}
	return index
}

func equal(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equal)
}
