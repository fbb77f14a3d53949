package template_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

// node has two spokes, and a hundred nodes of the role "many".
type node map[string]string

func (n node) Value(name string) (string, error) {
	if value, ok := n[name]; ok {
		return value, nil
	}
	return "", diag.Errorf(code.TemplateInvalid, "no %s", name)
}

func (node) Others(role string) (nodes []template.Node) {
	for i := range map[string]int{"spoke": 2, "many": 100}[role] {
		nodes = append(nodes, node{"name": string(rune('p' + i))})
	}
	return nodes
}

func fill(text string, n node) (*template.Config, diag.List) {
	parsed, problems := template.Parse("t", []byte(text))
	if parsed == nil {
		return nil, problems
	}
	return parsed.Fill(n)
}

func decode(t *testing.T, text []byte) (value any) {
	t.Helper()
	testenv.Must(t, yaml.Unmarshal(text, &value))
	return value
}

func TestFill(t *testing.T) {
	self := node{"name": "rt07", "n": "24", "on": "true", "zero": "0123", "v": "1.10", "no": "no"}
	for text, want := range map[string]string{
		"a: ${n}\nb: '${n}'\nc: ${on}\nd: ${n}${n}":           `{a: 24, b: "24", c: true, d: "2424"}`,
		"a: ['${zero}', ${zero}, ${v}, ${no}]":                `{a: ["0123", "0123", "1.10", "no"]}`,
		"a: {${name}: 10.0.${ n }.1/24}":                      `{a: {rt07: 10.0.24.1/24}}`,
		"a: |\n  echo ${name} $${HOME} $1\n# ${gone}":         `{a: "echo rt07 ${HOME} $1\n"}`,
		"a: &x {b: '${name}'}\nc: *x\nd: {<<: *x, e: 1}":      `{a: {b: rt07}, c: {b: rt07}, d: {b: rt07, e: 1}}`,
		"a:\n- 0\n- $each: spoke\n  b: ${name}-${each.name}":  `{a: [0, {b: rt07-p}, {b: rt07-q}]}`,
		"a: [{$each: [spoke, nobody], $item: ${each.name}}]":  `{a: [p, q]}`,
		"\ufeffa: ${name}\r\nb: 2001:db8::1\r\nc: 010\r\nd: ": `{a: rt07, b: "2001:db8::1", c: 010, d: null}`,
	} {
		config, problems := fill(text, self)
		testenv.Must(t, problems.Err())
		if diff := cmp.Diff(decode(t, []byte(want)), decode(t, config.Text)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func FuzzAValueStaysOneScalar(f *testing.F) {
	for _, value := range []string{"", "a\nb: c", "x # y", `"'\`, "[1, {", "*a", "&a b", "!!binary x", "${v}", "$each", "- a", "null", "~", " a ", "\n---\n", "\x00\u2028\x1b", "<<", "\ue000"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) || len(value) > 1000 {
			t.Skip("no fleet file holds this")
		}
		config, problems := fill("a: ${v}\nb: ['<${v}>', \"${v}\"]\nc: |-\n  ${v}\n", node{"v": value})
		testenv.Must(t, problems.Err())
		var got map[string]yaml.Node
		testenv.Must(t, yaml.Unmarshal(config.Text, &got))
		if b := got["b"].Content; len(got) != 3 || len(b) != 2 || got["a"].Value != value || b[0].Value != "<"+value+">" || b[1].Value != value || got["c"].Value != value {
			t.Errorf("%q gives:\n%s", value, config.Text)
		}
	})
}

func TestBadTemplates(t *testing.T) {
	for text, reason := range map[string]string{
		"a: 1\nb: x${gone}":       "t:2:4: no gone",
		"a: ${name":               `"${" is not followed by a name`,
		"a: ${}":                  `"${" is not followed by a name`,
		"a: ${name:-x}":           `"${" is not followed by a name`,
		"a: ${each.name}":         "stands outside a list item",
		"a: {$each: spoke, b: 1}": "$each stands outside a list item",
		"a: [{$each: spoke}]":     "needs either other keys or $item",
		"a: [{$each: , b: 1}]":    "names no role",
		"a: [${name}":             "t:1",
		"a: " + strings.Repeat("[{$each: many, b: ", 6) + "x" + strings.Repeat("}]", 6): "larger than a config may be",
	} {
		_, problems := fill(text, node{"name": "x"})
		testenv.WantError(t, problems.Err(), reason)
	}
}

func TestAProblemIsPlacedInTheTemplate(t *testing.T) {
	config, _ := fill("# one\n\nlist: [{$each: spoke, b: 1}]\n\nlast: ${name}\n", node{"name": "x"})
	got := config.Locate(diag.List{{Line: 3, Column: 8}, {Line: 4, Column: 1}})
	if diff := cmp.Diff(diag.List{{Line: 3, Column: 26}, {Line: 5, Column: 1}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s\nin:\n%s", diff, config.Text)
	}
}
