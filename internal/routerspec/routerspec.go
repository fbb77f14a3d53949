// Package routerspec reads from a router.yaml what it asks of the machine: links,
// addresses and files. It touches nothing, so the desk and the node come to the
// same findings. Whether the config is valid is for routerd to say.
package routerspec

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

const maxNodes = 500_000

// Spec is one router.yaml.
type Spec struct {
	// Resources are those in force, and Off those that the config turns off.
	Resources, Off []Resource

	data []byte
	root *yaml.Node
}

// Resource is an item of spec.resources.
type Resource struct {
	Kind, Name string

	file       string
	node, spec *yaml.Node
}

// Read never fails: text that is not a config asks for nothing. Problems give
// name as their file.
func Read(name string, data []byte) *Spec {
	s := &Spec{data: data}
	doc, _ := yamldoc.Parse(name, data, yamldoc.Options{MaxSize: bundle.MaxConfigSize, MaxNodes: maxNodes})
	if doc == nil {
		return s
	}
	s.root = doc.Root
	for _, n := range yamldoc.Items(yamldoc.Get(doc.Root, "spec", "resources")) {
		r := Resource{Kind: text(n, "kind"), Name: text(n, "metadata", "name"), file: name, node: n, spec: yamldoc.Get(n, "spec")}
		if r.disabled() {
			s.Off = append(s.Off, r)
		} else {
			s.Resources = append(s.Resources, r)
		}
	}
	return s
}

func text(n *yaml.Node, path ...any) string {
	return strings.TrimSpace(yamldoc.Scalar(yamldoc.Get(n, path...)))
}

// String is Kind/name, as routerctl writes it.
func (r Resource) String() string { return r.Kind + "/" + r.Name }

// Items returns the list at a path below the resource's spec.
func (r Resource) Items(path ...any) []*yaml.Node { return yamldoc.Items(yamldoc.Get(r.spec, path...)) }

// Text returns the value at a path below the resource's spec, or "".
func (r Resource) Text(path ...any) string { return text(r.spec, path...) }

// On reports whether a setting is written as true.
func (r Resource) On(path ...any) bool {
	on, _ := yamldoc.Bool(r.Text(path...))
	return on
}

func (r Resource) disabled() bool {
	on, given := yamldoc.Bool(r.Text("enabled"))
	return given && !on || r.Text("state") == "absent"
}

// conditional reports whether routerd may hold the resource back.
func (r Resource) conditional() bool {
	when := yamldoc.Get(r.spec, "when")
	return when != nil && len(when.Content) > 0
}

// At returns p placed at the resource.
func (r Resource) At(p diag.Problem) diag.Problem { return r.at(p, r.node) }

func (r Resource) at(p diag.Problem, n *yaml.Node) diag.Problem {
	p.File, p.Line, p.Column = r.file, n.Line, n.Column
	return p
}
