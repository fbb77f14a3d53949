package lint

import (
	"regexp"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	placeholder = pattern(`\$\{ *[A-Za-z_][^}\n]*\}|\{\{-? *[A-Za-z_.][^}\n]*\}\}|\{%-? *(if|for) [^\n]*%\}|%\{~? *(if|for) [^\n]*\}|<%=[^\n]*%>`)
	// terraform's references mean nothing to a shell, or in a config file.
	terraform = pattern(`\$\{(var|local|each|module|data|count)\.[\w.\[\]-]+\}`)
	// Variables from the environment are in upper case, but for those of proxies.
	ownVariable = pattern(`\$\{([a-z][a-z0-9_]*)\}`)
	// literal is what a shell does not expand.
	literal    = pattern(`\\.|'[^']*'`)
	assignment = pattern(`\b(\w+)(?:\[\w*\])?\+?:?=|\b(?:for|select|read|getopts|mapfile|readarray|local|declare|printf -v)\s([^;|&<\n]*)`)
	sourcing   = pattern(`(?m)(^|[;&|(]|- |then |do )["']?\s*(\.|source|eval)\s`)
)

// Placeholders warns of each value that a template engine was meant to fill in.
func Placeholders(doc *yamldoc.Document) (problems diag.List) {
	shell := shellOf(doc.Text)
	for v := range values(doc, "{<") {
		var found string
		switch {
		case !strings.ContainsAny(v.Value, "{<"):
		case v.use == command:
			found = shell.unrendered(v.Value)
		case v.use == content:
			found = terraform().FindString(v.Value)
		default:
			found = placeholder().FindString(v.Value)
		}
		if found != "" && len(problems) < maxProblems {
			problems = append(problems, doc.AtNode(unrendered(v.name(), found), v.Node))
		}
	}
	return problems
}

func unrendered(where, found string) diag.Problem {
	form := map[string]string{"${": "${...}", "{{": "{{ ... }}", "{%": "{% ... %}", "%{": "%{ ... }", "<%": "<%= ... %>"}[found[:2]]
	return diag.Warningf(code.UnrenderedPlaceholder, "%s holds an unrendered %s, which nothing on a node fills in", where, form).
		WithHint("render the template first, or write the value itself")
}

// shell returns whether a document's commands may give a variable a value.
type shell func() (sets func(name string) bool)

func shellOf(text []byte) shell {
	return sync.OnceValue(func() func(string) bool {
		open, names := sourcing().Match(text), map[string]bool{}
		for _, m := range assignment().FindAllSubmatch(text, -1) {
			for name := range strings.FieldsSeq(string(m[1]) + " " + string(m[2])) {
				names[name] = true
			}
		}
		return func(name string) bool { return open || names[name] || strings.HasSuffix(name, "_proxy") }
	})
}

// unrendered returns the first placeholder in a command that cannot be the shell's own.
func (s shell) unrendered(command string) string {
	if found := terraform().FindString(command); found != "" || strings.Contains(command, "<<") {
		// A here-document may be for another program.
		return found
	}
	for _, m := range ownVariable().FindAllStringSubmatch(literal().ReplaceAllString(command, ""), -1) {
		if !s()(m[1]) {
			return m[0]
		}
	}
	return ""
}
