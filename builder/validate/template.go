package validate

import (
	"io/fs"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

// anyNode has every variable, and one other node of every role.
type anyNode struct{}

func (anyNode) Value(name string) (string, error) { return name, nil }
func (anyNode) Others(string) []template.Node     { return []template.Node{anyNode{}} }

// template reports what would be wrong for every node.
func (r *Result) template(name string, data []byte) {
	parsed, problems := template.Parse(name, data)
	if r.add(problems); parsed == nil {
		return
	}
	config, problems := parsed.Fill(anyNode{})
	if r.add(problems); config == nil {
		return
	}
	r.add(config.Check(name))
	unchecked := diag.Problem{Code: code.ConfigUnchecked, Severity: diag.Info, Message: "only a fleet has the template's values", Hint: "validate the fleet file to check them"}
	if r.on.image != nil {
		unchecked.Severity, unchecked.Message = diag.Warning, "a template is checked against the image only with its fleet"
	}
	r.fail(unchecked)
}

func (r *Result) templateFolder(path string, folder fs.FS) error {
	r.Kind = Template
	b, err := bundle.LoadFS(folder, template.ConfigName, bundle.SecretsDir)
	if err == nil {
		name := filepath.Join(path, template.ConfigName)
		r.sources[name] = b.Config
		r.template(name, b.Config)
	}
	return err
}
