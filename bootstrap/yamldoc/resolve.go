package yamldoc

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// weight is what a node amounts to with its aliases expanded.
type weight struct{ nodes, bytes, depth int }

// resolver replaces aliases by what they name. It shares nodes and only counts
// their weight, so a document that would expand to gigabytes costs nothing.
type resolver struct {
	name        string
	linesBefore int
	limit       weight
	anchors     map[*yaml.Node]weight
	problems    diag.List
}

func (r *resolver) report(n *yaml.Node, p diag.Problem, hint string) {
	p.File, p.Line, p.Column, p.Hint = r.name, n.Line, n.Column, hint
	r.problems = append(r.problems, p)
}

func tooDeep() diag.Problem {
	p := diag.Errorf(code.TooDeep, "cannot read YAML that is nested more than %d deep", MaxDepth)
	p.Hint = "flatten the document"
	return p
}

func (r *resolver) resolve(n *yaml.Node, depth int) (weight, bool) {
	n.Line += r.linesBefore
	w := weight{nodes: 1, bytes: len(n.Value)}
	if n.Kind == yaml.AliasNode {
		var done bool
		if w, done = r.anchors[n.Alias]; !done {
			r.report(n, diag.Errorf(code.TooDeep, "cannot read an alias inside its own anchor"), "remove the alias")
			return w, false
		}
		line, column := n.Line, n.Column
		*n = *n.Alias
		n.Line, n.Column, n.Anchor = line, column, ""
		return w, r.within(n, w, depth)
	}
	r.checkUnquoted(n)
	for _, child := range n.Content {
		inner, ok := r.resolve(child, depth+1)
		w = weight{w.nodes + inner.nodes, w.bytes + inner.bytes, max(w.depth, inner.depth+1)}
		if !ok || !r.within(child, w, depth) {
			return w, false
		}
	}
	if n.Kind == yaml.MappingNode {
		r.normaliseMap(n)
	}
	if n.Anchor != "" {
		r.anchors[n], n.Anchor = w, ""
	}
	return w, r.within(n, w, depth)
}

// checkUnquoted refuses text that starts with "!" or "&". YAML takes it for a tag
// or an anchor, and the value would be lost in silence.
func (r *resolver) checkUnquoted(n *yaml.Node) {
	tagged := n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!merge"}, n.Tag)
	if n.Kind == yaml.ScalarNode && (tagged || n.Anchor != "" && IsNull(n) && n.Value == "") {
		r.report(n, diag.Errorf(code.YAMLSyntax, "cannot use a value that YAML takes for a tag or an anchor"), `quote a value that starts with "!" or "&"`)
		n.Tag, n.Value = "!!null", ""
	}
}

func (r *resolver) within(n *yaml.Node, w weight, depth int) bool {
	switch {
	case depth+w.depth > r.limit.depth:
		r.report(n, tooDeep(), tooDeep().Hint)
	case w.nodes > r.limit.nodes:
		r.report(n, diag.Errorf(code.TooManyValues, "cannot read more than %d YAML keys and values, counting those of aliases", r.limit.nodes), "make the document smaller")
	case w.bytes > r.limit.bytes:
		r.report(n, diag.Errorf(code.TooLarge, "cannot read YAML whose aliases expand to more than %d bytes", r.limit.bytes), "use fewer aliases")
	default:
		return true
	}
	return false
}

// normaliseMap leaves each key once, and takes in the maps that "<<" names.
func (r *resolver) normaliseMap(n *yaml.Node) {
	var content, inherited []*yaml.Node
	index := make(map[string]int, len(n.Content)/2)
	for key, value := range Pairs(n) {
		first, repeated := index[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			r.report(key, diag.Errorf(code.WrongType, "cannot use a list or a map as a key"), `quote a value that starts with "{"; templates are not expanded`)
		case key.Tag == "!!merge":
			inherited = append(inherited, r.mergedMaps(value)...)
		case key.Style == 0 && strings.ContainsAny(key.Value, "\u00a0\u3000\ufeff"):
			r.report(key, diag.Errorf(code.YAMLSyntax, "cannot parse YAML: a key holds a no-break or invisible space"), "retype the line with plain spaces")
		case repeated:
			r.report(key, diag.Errorf(code.DuplicateKey, "the key %s is repeated; it is also on line %d", Name(key.Value), content[first].Line), "keep one of the two")
			content[first], content[first+1] = key, value
		default:
			index[key.Value] = len(content)
			content = append(content, key, value)
		}
	}
	for _, parent := range inherited {
		for key, value := range Pairs(parent) {
			if _, present := index[key.Value]; !present {
				index[key.Value] = len(content)
				content = append(content, key, value)
			}
		}
	}
	n.Content = content
}

func (r *resolver) mergedMaps(value *yaml.Node) []*yaml.Node {
	maps := Items(value)
	for _, m := range maps {
		if m.Kind != yaml.MappingNode {
			r.report(m, diag.Errorf(code.WrongType, `"<<" must name a map, not %s`, Describe(m)), "")
			return nil
		}
	}
	return maps
}
