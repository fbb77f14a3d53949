package template

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The keys of a list item that repeats, and the prefix of the names that it may use.
const eachKey, itemKey, eachPrefix = "$each", "$item", "each."

var (
	// token is a reference, one that "$" escapes, or the start of a broken one.
	token = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\$?\$(` + opening + `[^` + closing + `]*` + closing + `|\{)`)
	})
	// typed is a number or truth value that reads back as it was written, as 0123 and 1.10 do not.
	typed = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(-?(0|[1-9]\d{0,17})(\.\d{0,5}[1-9])?|true|True|TRUE|false|False|FALSE)$`)
	})
	unmask = strings.NewReplacer(opening, "{", closing, "}")
)

// filler makes one node's copy of a template.
type filler struct {
	doc      *yamldoc.Document
	self     Node
	size     int
	problems diag.List
}

func (f *filler) report(at *yaml.Node, p diag.Problem) {
	f.problems = append(f.problems, f.doc.AtNode(p, at))
}

func (f *filler) fail(at *yaml.Node, message, hint string) {
	f.report(at, diag.Errorf(code.TemplateInvalid, "%s", message).WithHint("%s", hint))
}

// grow counts what is written, as repeats inside repeats multiply.
func (f *filler) grow(at *yaml.Node, size int) bool {
	if f.size <= limits.MaxSize && f.size+size > limits.MaxSize {
		f.fail(at, "the filled-in config is larger than a config may be", "repeat fewer items")
	}
	f.size += size
	return f.size <= limits.MaxSize
}

// fill copies n. each is the node that the item around it repeats for, or nil.
func (f *filler) fill(n *yaml.Node, each Node) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Style: n.Style &^ yaml.FlowStyle, Value: n.Value, Line: n.Line, Column: n.Column}
	if !f.grow(n, 2+len(n.Value)) {
		return out
	}
	if n.Kind == yaml.ScalarNode {
		f.scalar(out, each)
	}
	for key := range yamldoc.Pairs(n) {
		if key.Value == eachKey || key.Value == itemKey {
			f.fail(key, key.Value+" stands outside a list item that repeats", `start the item with "- $each: ROLE"`)
			return out
		}
	}
	for _, child := range n.Content {
		if role := yamldoc.Get(child, eachKey); role != nil && n.Kind == yaml.SequenceNode {
			out.Content = append(out.Content, f.repeat(child, role, each)...)
		} else {
			out.Content = append(out.Content, f.fill(child, each))
		}
	}
	return out
}

func (f *filler) repeat(item, roles *yaml.Node, outer Node) (copies []*yaml.Node) {
	body := f.body(item)
	if len(yamldoc.Items(roles)) == 0 {
		f.fail(roles, eachKey+" names no role", "write it like $each: spoke")
	}
	for _, role := range yamldoc.Items(roles) {
		name := f.fill(role, outer).Value
		nodes := f.self.Others(name)
		if len(nodes) == 0 {
			f.report(role, diag.Warningf(code.TemplateInvalid, "no other node has the role %s, so this item is left out", yamldoc.Name(name)).WithHint("check its spelling"))
		}
		for _, node := range nodes {
			if f.size <= limits.MaxSize {
				copies = append(copies, f.fill(body, node))
			}
		}
	}
	return copies
}

// body returns what an item repeats: its other keys, or the value of itemKey.
func (f *filler) body(item *yaml.Node) *yaml.Node {
	rest := *item
	rest.Content = nil
	for key, value := range yamldoc.Pairs(item) {
		if key.Value != eachKey {
			rest.Content = append(rest.Content, key, value)
		}
	}
	switch whole := yamldoc.Get(item, itemKey); {
	case whole != nil && len(rest.Content) == 2:
		return whole
	case whole != nil || rest.Content == nil:
		f.fail(item, "an item with $each needs either other keys or $item", "write the item's keys under $each, at its indentation")
		rest.Content = nil
	}
	return &rest
}

// scalar fills n in. It is text, unless it is an unquoted reference alone, to a number or truth value.
func (f *filler) scalar(n *yaml.Node, each Node) {
	source := n.Value
	first := token().FindString(source)
	if first == "" {
		return
	}
	n.Value = token().ReplaceAllStringFunc(source, func(found string) string {
		if value := f.value(n, unmask.Replace(found), each); f.grow(n, len(value)) {
			return value
		}
		return ""
	})
	if n.Style == 0 && first == source && typed().MatchString(n.Value) {
		n.Tag = ""
	} else {
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	}
}

func (f *filler) value(at *yaml.Node, found string, each Node) string {
	name, node := strings.TrimSpace(strings.Trim(found, "${}")), f.self
	if rest, ok := strings.CutPrefix(name, eachPrefix); ok {
		name, node = rest, each
	}
	switch {
	case strings.HasPrefix(found, "$$"):
		return found[1:]
	case name == "":
		f.fail(at, `"${" is not followed by a name and "}"`, `write "$${" for those two characters themselves`)
	case node == nil:
		f.fail(at, "${each.NAME} stands outside a list item that repeats", `start the item with "- $each: ROLE"`)
	default:
		value, err := node.Value(name)
		if problem, ok := errors.AsType[diag.Problem](err); ok {
			f.report(at, problem)
		}
		return value
	}
	return ""
}
