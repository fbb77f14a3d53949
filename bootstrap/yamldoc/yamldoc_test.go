package yamldoc

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

func brief(problems diag.List) string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("%d:%d %s", p.Line, p.Column, p.Code))
	}
	return strings.Join(lines, ", ")
}

func inUTF16(text string, high, low int) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		var pair [2]byte
		pair[high], pair[low] = byte(unit>>8), byte(unit)
		out = append(out, pair[:]...)
	}
	return string(out)
}

func TestTextReadsEveryWayOfSaving(t *testing.T) {
	const clean = "name: Zürich 🌐 \ufffd\nb: 2\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, data := range map[string]string{
		"mark":                  byteOrderMark + clean,
		"CRLF":                  windows,
		"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":              inUTF16("\ufeff"+windows, 1, 0),
		"UTF-16BE":              inUTF16("\ufeff"+clean, 0, 1),
		"UTF-16 with no mark":   inUTF16(clean, 1, 0),
		"UTF-16BE with no mark": inUTF16(clean, 0, 1),
		"UTF-16 with two marks": inUTF16("\ufeff\ufeff"+clean, 1, 0),
	} {
		if got, problems := Text("f", []byte(data), Options{}); string(got) != clean {
			t.Errorf("%s: got %q, %v", name, got, problems)
		}
	}
}

func TestParseRefusesWithReasonAndPosition(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for _, c := range []struct {
		data, want string
		opts       Options
	}{
		{data: "a: 1\nb: ü\x00", want: "2:5 nul_byte"},
		{data: "a: 1\r\nb: \xfc", want: "2:4 invalid_utf8"},
		{data: inUTF16("\ufeffa: 1", 1, 0) + "\x00\xd8", want: "1:5 invalid_utf8"},
		{data: inUTF16("\ufeffa: 1", 1, 0) + "2", want: "1:5 invalid_utf8"},
		{data: inUTF16("\ufeffa: 1\nb", 0, 1) + "\xdc\x00" + inUTF16(": 2", 0, 1), want: "2:2 invalid_utf8"},
		{data: inUTF16("\ufeffa: 1", 1, 0), opts: Options{RefuseUTF16: true}, want: "1:1 wrong_encoding"},
		{data: "\xff\xfe\x00\x00a\x00\x00\x00", want: "1:1 wrong_encoding"},
		{data: "a: 12", opts: Options{MaxSize: 4}, want: "0:0 too_large"},
		{data: "a: 1\nb: \x1b[0m", want: "2:4 yaml_syntax"},
		{data: "a:\n  b: 1\n  c: 2\n d: 3\ne: 4\n", want: "4:2 yaml_syntax"},
		{data: "a:\n  b: 1\n\tc: 2\n", want: "3:1 yaml_syntax"},
		{data: "a: 1\nb: MARKER: c\n", want: "2:1 yaml_syntax"},
		{data: "a: 1\nb: *MARKER\n", want: "2:1 yaml_syntax"},
		{data: "a:\n\u00a0\u00a0b: 1\n", want: "2:1 yaml_syntax"},
		{data: "a:\u00a01\nb: 2\n", want: "1:3 yaml_syntax"},
		{data: "a: !MARKER\nb: &MARKER\nc: !!str d\n", want: "1:4 yaml_syntax, 2:4 yaml_syntax"},
		{data: "a:\n  - {b: 1, b: 2}\na: 3\n", want: "2:12 duplicate_key, 3:1 duplicate_key"},
		{data: "MARKER=: 1\nMARKER=: 2\n", want: "2:1 duplicate_key"},
		{data: "a: 1\n---\nb: 2\n", want: "2:1 second_document"},
		{data: "a: {{ MARKER }}\n", want: "1:5 wrong_type"},
		{data: "a: &a [*a]\n", want: "1:8 too_deep"},
		{data: strings.Repeat("[", 66) + strings.Repeat("]", 66), want: "1:66 too_deep"},
		{data: strings.Repeat("[", 20000), want: "1:1 too_deep"},
		{data: bomb, want: "6:14 too_many_values"},
		{data: "- &a " + strings.Repeat("x", 90) + "\n- [" + strings.Repeat("*a,", 30) + "]", opts: Options{MaxSize: 200}, want: "2:55 too_large"},
		{data: "---\na: 1\n...\n---\n", want: ""},
		{data: "# nothing\n", want: ""},
	} {
		_, problems := Parse("f", []byte(c.data), c.opts)
		if got := brief(problems); got != c.want || strings.Contains(problems.Error(), "MARKER") {
			t.Errorf("%.40q: got %q, want %q\n%v", c.data, got, c.want, problems)
		}
	}
}

type Common struct {
	Role string `yaml:"role"`
}

type host struct {
	Common  `yaml:",inline"`
	Name    string     `yaml:"name"`
	ID      int        `yaml:"id,omitempty"`
	State   *bool      `yaml:"state"`
	Keys    []string   `yaml:"keys"`
	Address netip.Addr `yaml:"address"`
}

type inventory struct {
	Title string          `yaml:"title"`
	Base  map[string]host `yaml:"base"`
	Hosts []host          `yaml:"hosts"`
}

func decode(t *testing.T, text string, into any) (*Document, diag.List) {
	t.Helper()
	doc, problems := Parse("f", []byte(text), Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	return doc, doc.Decode(into)
}

func TestDecodeKeepsSourceTextAndDefaults(t *testing.T) {
	got := inventory{Title: "default"}
	doc, problems := decode(t, `title:
base: {edge: &edge {role: edge, id: 1}}
hosts:
  - {<<: *edge, name: 0123, id: 010, state: no, keys: one, address: 192.0.2.1}
  - name: 1e3
`, &got)
	want := inventory{Title: "default", Base: map[string]host{"edge": {Common: Common{"edge"}, ID: 1}}, Hosts: []host{
		{Common{"edge"}, "0123", 10, new(false), []string{"one"}, netip.MustParseAddr("192.0.2.1")},
		{Name: "1e3"},
	}}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b netip.Addr) bool { return a == b })); diff != "" || problems != nil {
		t.Error(diff, problems)
	}
	for want, path := range map[string][]any{"f:5:11": {"hosts", 1, "name"}, "f:5:5": {"hosts", 1, "id"}, "f:3:1": {"hosts"}} {
		if got := doc.At(diag.Problem{}, path...).Position(); got != want {
			t.Errorf("%v is at %s, want %s", path, got, want)
		}
	}
}

func TestDecodeReportsEverythingAtOnce(t *testing.T) {
	_, problems := decode(t, "titel: x\nhosts:\n  - {name: [a], id: MARKER, state: perhaps}\n  - text\n  - address: nowhere\n", new(inventory))
	want := "1:1 unknown_key, 3:12 wrong_type, 3:21 wrong_type, 3:36 wrong_type, 4:5 wrong_type, 5:14 invalid_value"
	if got := brief(problems); got != want || problems[0].Hint != `did you mean "title"?` || strings.Contains(problems.Error(), "MARKER") {
		t.Errorf("got %s, want %s\n%v", got, want, problems)
	}
}

func TestSuggest(t *testing.T) {
	for word, want := range map[string]string{"hostnmae": "hostname", "Host-Name": "hostname", "usres": "users", "mounts": "", "x": ""} {
		if got := Suggest(word, []string{"hostname", "user", "users", "id"}); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestAPlaceholderThatBreaksYAMLIsNamed(t *testing.T) {
	_, problems := Parse("f", []byte("a: 1\nb: {rank: ${RANK}}\n"), Options{})
	if len(problems) != 1 || problems[0].Line != 2 || !strings.Contains(problems[0].Hint, "fill in the ${...}") {
		t.Errorf("got %v", problems)
	}
}
