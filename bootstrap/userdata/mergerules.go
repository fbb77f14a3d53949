package userdata

import (
	"errors"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

const (
	// defaultMergeType applies to a part with no rules: a key replaces the earlier one.
	defaultMergeType = "dict(replace)+list()+str()"
	// seedMergeType keeps the platform's values, adds up lists and merges maps.
	seedMergeType = "list(append)+dict(no_replace,recurse_list)+str()"
)

// mergeRules holds the options of the mergers "dict", "list" and "str". A value
// whose merger is absent stays as it is.
type mergeRules map[string][]string

func (m mergeRules) has(merger string, anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(option string) bool { return slices.Contains(m[merger], option) })
}

// add keeps the first rule for each merger.
func (m mergeRules) add(name string, options []string) error {
	name = strings.TrimPrefix(strings.TrimSpace(name), "m_")
	if name != "dict" && name != "list" && name != "str" {
		return errors.New("the mergers are dict, list and str")
	}
	if _, present := m[name]; !present {
		m[name] = options
	}
	return nil
}

func (m mergeRules) addText(text string) error {
	for rule := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(text), "-", "_"), "+") {
		if rule = strings.TrimSpace(rule); rule == "" {
			continue
		}
		name, inside, opened := strings.Cut(rule, "(")
		inside, closed := strings.CutSuffix(inside, ")")
		if !opened || !closed || name != strings.TrimSpace(name) {
			return errors.New("each rule is a name and its options in parentheses")
		}
		options := strings.Split(inside, ",")
		for i := range options {
			options[i] = strings.TrimSpace(options[i])
		}
		if err := m.add(name, options); err != nil {
			return err
		}
	}
	return nil
}

func (m mergeRules) addNode(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		return m.addText(n.Value)
	}
	for _, rule := range yamldoc.Items(n) {
		var name *yaml.Node
		var settings []*yaml.Node
		switch {
		case n.Kind == yaml.SequenceNode && yamldoc.Get(rule, "settings") != nil:
			name, settings = yamldoc.Get(rule, "name"), yamldoc.Items(yamldoc.Get(rule, "settings"))
		case rule.Kind == yaml.SequenceNode && len(rule.Content) > 0:
			name, settings = rule.Content[0], rule.Content[1:]
		default:
			return errors.New("it is text, or a list whose items have a name and settings")
		}
		var options []string
		for _, setting := range settings {
			options = append(options, setting.Value)
		}
		if err := m.add(yamldoc.Scalar(name), options); err != nil {
			return err
		}
	}
	return nil
}

// rulesOf returns a part's rules, and its map without the key that gave them.
// The body's rules beat the header's, which fill the gaps.
func rulesOf(root *yaml.Node, header string) (mergeRules, *yaml.Node, error) {
	rules := mergeRules{}
	for _, key := range []string{"merge_how", "merge_type"} {
		declared := yamldoc.Get(root, key)
		if root = without(root, key); !yamldoc.IsNull(declared) {
			if err := rules.addNode(declared); err != nil {
				return nil, nil, err
			}
			break
		}
	}
	err := rules.addText(header)
	if err == nil && len(rules) == 0 {
		err = rules.addText(defaultMergeType)
	}
	return rules, root, err
}

func emptyMap() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

// without returns a map that lacks some keys.
func without(n *yaml.Node, keys ...string) *yaml.Node {
	out := *n
	out.Content = nil
	for key, value := range yamldoc.Pairs(n) {
		if !slices.Contains(keys, key.Value) {
			out.Content = append(out.Content, key, value)
		}
	}
	return &out
}
