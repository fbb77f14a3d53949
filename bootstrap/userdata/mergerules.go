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

// mergeDeclaration returns the rules that a part's body gives, if any.
func mergeDeclaration(root *yaml.Node) *yaml.Node {
	for _, key := range []string{"merge_how", "merge_type"} {
		if declaration := yamldoc.Get(root, key); !yamldoc.IsNull(declaration) {
			return declaration
		}
	}
	return nil
}

// rulesOf returns a part's rules. The body's beat the header's, which fill the gaps.
func rulesOf(declaration *yaml.Node, header string) (mergeRules, error) {
	rules := mergeRules{}
	if declaration != nil {
		if err := rules.addNode(declaration); err != nil {
			return nil, err
		}
	}
	err := rules.addText(header)
	if err == nil && len(rules) == 0 {
		err = rules.addText(defaultMergeType)
	}
	return rules, err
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
