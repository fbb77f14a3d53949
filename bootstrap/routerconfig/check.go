// Package routerconfig checks a router.yaml, and makes the one that a node runs
// when it was given none.
package routerconfig

import (
	"bytes"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
)

// CodeInvalid is the code of every problem with a router.yaml.
const CodeInvalid = code.ConfigInvalid

const (
	apiGroup = "routerd.net/"
	maxNodes = 500_000
)

// Check reports what can be found wrong with a router.yaml without routerd.
// Problems give name as their file.
func Check(name string, data []byte) diag.List {
	doc, problems := parse(name, data)
	if doc == nil {
		return problems
	}
	return slices.Concat(problems, lint.Comments(doc, 0), lint.Placeholders(doc))
}

func parse(name string, data []byte) (*yamldoc.Document, diag.List) {
	if p, wrong := otherContent(data); wrong {
		p.File = name
		return nil, diag.List{p}
	}
	doc, problems := yamldoc.Parse(name, data, yamldoc.Options{MaxSize: bundle.MaxConfigSize, MaxNodes: maxNodes})
	for i := range problems {
		if problems[i].Severity == diag.Error {
			problems[i].Code = CodeInvalid
		}
	}
	if doc == nil {
		return nil, problems
	}
	if version, ok := strings.CutPrefix(yamldoc.Scalar(yamldoc.Get(doc.Root, "apiVersion")), apiGroup); !ok || version == "" {
		p := diag.Errorf(CodeInvalid, "apiVersion is missing or does not start with %s", apiGroup)
		problems = append(problems, doc.At(p.WithHint("write `apiVersion: routerd.net/v1alpha1` at the top level"), "apiVersion"))
	}
	if yamldoc.Scalar(yamldoc.Get(doc.Root, "kind")) != "Router" {
		p := diag.Errorf(CodeInvalid, "kind is missing or is not Router")
		problems = append(problems, doc.At(p.WithHint("write `kind: Router` at the top level"), "kind"))
	}
	return doc, problems
}

// otherContent names what often stands where a config should.
func otherContent(data []byte) (diag.Problem, bool) {
	switch text := bytes.TrimSpace(yamldoc.TrimBOM(data)); {
	case len(text) == 0:
		return diag.Errorf(CodeInvalid, "the config is empty"), true
	case text[0] == '<' && !bytes.HasPrefix(text, []byte("<<")):
		return diag.Errorf(CodeInvalid, "the config is an HTML or XML page, not YAML").
			WithHint("point at the raw file, not at a login or preview page"), true
	case bytes.HasPrefix(text, []byte("-----BEGIN AGE ")), bytes.HasPrefix(text, []byte("age-encryption.org/")):
		return diag.Errorf(CodeInvalid, "the config is encrypted with age").WithHint("decrypt it first"), true
	}
	return diag.Problem{}, false
}
