// Package template fills a node's values into a router.yaml.
//
// It works on the parsed document and not on its text, so that no value can be
// more than one scalar, whatever it holds.
package template

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const extension = ".tmpl"

// ConfigName is the template in a config's folder.
const ConfigName = bundle.ConfigName + extension

// While the text is parsed, private-use characters stand for the braces of a
// reference, which YAML would take for a map's inside [...] or {...}.
const opening, closing = "\ue000", "\ue001"

var (
	limits    = yamldoc.Options{MaxSize: bundle.MaxConfigSize, MaxNodes: 500_000}
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{([\w./ -]*)\}`) })
	validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w-]{0,39}$`) })
)

// Is reports whether a file is named as a template, which may be encrypted.
func Is(path string) bool {
	return strings.EqualFold(filepath.Ext(strings.TrimSuffix(path, ".age")), extension)
}

// IsName reports whether a variable may be called so.
func IsName(name string) bool { return validName().MatchString(name) }

// Node is a router, as a template sees it.
type Node interface {
	// Value's error is a diag.Problem.
	Value(name string) (string, error)
	// Others returns the fleet's other nodes that have a role.
	Others(role string) []Node
}

// Template is a parsed template. Any number of goroutines may use it.
type Template struct{ doc *yamldoc.Document }

// Parse returns nil if the template is not YAML.
func Parse(name string, data []byte) (*Template, diag.List) {
	text, problems := yamldoc.Text(name, data, limits)
	if problems.HasErrors() {
		return nil, problems
	}
	doc, problems := yamldoc.Parse(name, reference().ReplaceAll(text, []byte("$$"+opening+"${1}"+closing)), limits)
	if problems.HasErrors() {
		return nil, problems
	}
	return &Template{doc}, problems
}

// Config is a template, filled in for one node.
type Config struct {
	Text []byte
	// root has the positions that its nodes had in the template.
	root *yaml.Node
}

// Fill returns nil if a problem is an error. The config has no comments, so that
// editing one changes no router.
func (t *Template) Fill(node Node) (*Config, diag.List) {
	f := filler{doc: t.doc, self: node}
	root := f.fill(t.doc.Root, nil)
	if f.problems.HasErrors() {
		return nil, f.problems
	}
	var text bytes.Buffer
	enc := yaml.NewEncoder(&text)
	enc.SetIndent(2)
	if err := enc.Encode(root); err != nil {
		return nil, append(f.problems, t.doc.AtNode(diag.Errorf(code.TemplateInvalid, "cannot write the config: %v", err), root))
	}
	return &Config{text.Bytes(), root}, f.problems
}

// Check reports what is wrong with the config, at its places in the template.
// A "${" that is left was written as "$${", and so is meant.
func (c *Config) Check(name string) diag.List {
	return c.Locate(slices.DeleteFunc(routerconfig.Check(name, c.Text), func(p diag.Problem) bool { return p.Code == code.UnrenderedPlaceholder }))
}

// Locate moves problems from their places in Text to those in the template.
func (c *Config) Locate(problems diag.List) diag.List {
	var written yaml.Node
	if len(problems) == 0 || yaml.Unmarshal(c.Text, &written) != nil || len(written.Content) == 0 {
		return problems
	}
	problems = slices.Clone(problems)
	for i, p := range problems {
		if p.Line > 0 {
			at := origin(written.Content[0], c.root, p)
			problems[i].Line, problems[i].Column = at.Line, at.Column
		}
	}
	return problems
}

// origin descends two trees of one shape, to the last node that starts at or before p.
func origin(written, source *yaml.Node, p diag.Problem) *yaml.Node {
	for i, child := range slices.Backward(written.Content) {
		if i < len(source.Content) && (child.Line < p.Line || child.Line == p.Line && (p.Column == 0 || child.Column <= p.Column)) {
			return origin(child, source.Content[i], p)
		}
	}
	return source
}
