package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sort"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Document is one parsed YAML file.
type Document struct {
	Name string
	// Text is the source, as the function Text returns it.
	Text []byte
	// Root is never nil: an empty file gives a null. Below it there is no alias,
	// no "<<" and no repeated key, and every key is a scalar. A scalar's Value is
	// its source text. Nodes may be shared, so do not change them.
	Root *yaml.Node
}

// Parse reads one YAML document. It returns nil if the text cannot be parsed.
// Repeated keys (the last wins) and a second document are errors that still
// leave a Document, so that the caller can report the other problems too.
func Parse(name string, data []byte, opts Options) (*Document, diag.List) {
	text, problems := Text(name, data, opts)
	if problems != nil {
		return nil, problems
	}
	if i := bytes.IndexFunc(text, isControl); i >= 0 {
		p := atOffset(diag.Errorf(code.YAMLSyntax, "cannot parse YAML: it holds a control character"), text, i)
		p.File, p.Line, p.Hint = name, p.Line+opts.LinesBefore, "remove it"
		return nil, diag.List{p}
	}
	root, second, err := firstDocument(text)
	if err != nil {
		p := syntaxProblem(name, text, err)
		p.Line += opts.LinesBefore
		return nil, diag.List{p}
	}
	r := resolver{
		name:        name,
		linesBefore: opts.LinesBefore,
		limit:       weight{nodes: cmp.Or(opts.MaxNodes, DefaultMaxNodes), bytes: 8 * opts.maxSize(), depth: MaxDepth},
		anchors:     map[*yaml.Node]weight{},
	}
	if _, ok := r.resolve(root, 0); !ok {
		return nil, r.problems
	}
	if second != nil {
		second.Line += opts.LinesBefore
		r.report(second, diag.Errorf(code.SecondDocument, "cannot read a second YAML document in one file"), `remove the "---" line, or what follows it`)
	}
	return &Document{Name: name, Text: text, Root: root}, r.problems
}

func isControl(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' || r >= 0x7f && r < 0xa0 && r != 0x85 || r == 0xfffe || r == 0xffff
}

// firstDocument returns the first document that holds anything, and the next.
func firstDocument(text []byte) (root, second *yaml.Node, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the text is malformed")
		}
	}()
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return cmp.Or(root, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1, Column: 1}), nil, nil
		case err != nil:
			return nil, nil, err
		case IsNull(doc.Content[0]):
		case root != nil:
			return root, &doc, nil
		default:
			root = doc.Content[0]
		}
	}
}

func syntaxProblem(name string, text []byte, err error) diag.Problem {
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(reason, "line ") {
		_, reason, _ = strings.Cut(reason, ": ")
	}
	p := diag.Errorf(code.YAMLSyntax, "cannot parse YAML: %s", reason)
	p.Hint = "check the indentation, brackets and quotes here and on the line above"
	line, source := failingLine(text, err)
	indent := len(source) - len(bytes.TrimLeft(source, " \t"))
	p.File, p.Line, p.Column = name, line, indent+1
	switch tab := bytes.IndexByte(source[:indent], '\t'); {
	case strings.HasPrefix(reason, "unknown anchor"):
		p.Message, p.Hint = "cannot parse YAML: an alias has no anchor", `quote a value that starts with "*"`
	case strings.HasPrefix(reason, "exceeded max depth"):
		p = relocate(tooDeep(), p)
	case tab >= 0:
		p.Column, p.Hint = tab+1, "indent with spaces, not tabs"
	case bytes.HasPrefix(source, []byte("```")):
		p.Hint = "remove the lines of backquotes that came with the example"
	case bytes.Contains(text, []byte(":\u00a0")):
		p = atOffset(p, text, bytes.Index(text, []byte(":\u00a0"))+1)
		p.Hint = "replace the no-break space with a plain one"
	case strings.Contains(reason, "expected ',' or") && bytes.Contains(source, []byte("${")):
		p.Hint = "fill in the ${...} first, or quote the value that holds it"
	case strings.HasPrefix(reason, "mapping values"):
		p.Hint = `check the indentation, and quote a value that holds ": "`
	case strings.Contains(reason, "escape") || strings.Contains(reason, "hexdecimal"):
		p.Hint = "put a value that holds a backslash in single quotes"
	}
	return p
}

func relocate(p, to diag.Problem) diag.Problem {
	p.File, p.Line, p.Column = to.File, to.Line, to.Column
	return p
}

// failingLine finds the line at which the text starts to fail with err. The line
// in yaml.v3's own message is that of the enclosing block, which may be far off.
func failingLine(text []byte, err error) (int, []byte) {
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := 1 + sort.Search(len(ends)-2, func(i int) bool {
		_, _, got := firstDocument(text[:ends[i+1]])
		return got != nil && got.Error() == err.Error()
	})
	return line, text[ends[line-1]:ends[line]]
}
