package userdata

import (
	"bytes"
	"cmp"
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/lint"
	"github.com/routerd-iso/routerd-iso/internal/netfile"
)

const (
	typeCloudConfig = "text/cloud-config"
	typeScript      = "text/x-shellscript"
	typeAge         = "application/age"

	// maxValues bounds the YAML keys and values of all parts together.
	maxValues = 100_000
)

// part is one cloud-config document or one script.
type part struct {
	mediaType string
	filename  string
	mergeType string
	body      []byte
	place
	// root is the parsed body of a cloud-config part, if it holds a map.
	root *yaml.Node
}

// place locates some text for messages: it follows that many lines of the file.
type place struct {
	file        string
	linesBefore int
}

func (at place) locate(p diag.Problem) diag.Problem {
	p.File, p.Line, p.Column = at.file, at.linesBefore+max(p.Line, 1), max(p.Column, 1)
	return p
}

func (at place) locateAll(problems diag.List) diag.List {
	for i, p := range problems {
		problems[i] = at.locate(p)
	}
	return problems
}

// split returns the parts of a decoded document, and its outer MIME header if any.
func split(name string, data []byte) ([]part, textproto.MIMEHeader, diag.List) {
	if sniff(trimStart(data)) == typeAge {
		return nil, nil, diag.List{place{file: name}.locate(unsupported(typeAge))}
	}
	if _, problems := checkText(name, data); problems != nil {
		return nil, nil, problems
	}
	s := splitter{budget: MaxNodeSize}
	data = yamldoc.TrimBOM(data)
	var envelope textproto.MIMEHeader
	if start := trimStart(data); isMIME(start) {
		envelope = s.entity(start, place{name, countLines(data[:len(data)-len(start)])}, 0)
	} else {
		s.add(part{body: data, place: place{file: name}})
	}
	return s.parts, envelope, s.problems
}

func checkText(name string, data []byte) ([]byte, diag.List) {
	return yamldoc.Text(name, data, yamldoc.Options{RefuseUTF16: true, MaxSize: MaxNodeSize})
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// add settles a part's type, as cloud-init does, and keeps or refuses it.
func (s *splitter) add(p part) {
	start := trimStart(p.body)
	if len(start) == 0 {
		return
	}
	switch declared := p.mediaType; {
	case declared == "", declared == "text/plain", declared == "text/x-not-multipart":
		p.mediaType = sniff(start)
	case strings.HasPrefix(declared, typeScript):
		p.mediaType = sniff(start)
	case declared == typeCloudConfig && sniff(start) == "text/jinja2":
		p.mediaType = "text/jinja2"
	}
	at := place{p.file, p.linesBefore + countLines(p.body[:len(p.body)-len(start)])}
	switch p.mediaType {
	case typeCloudConfig, typeScript:
		p.filename = cmp.Or(p.filename, fmt.Sprintf("part-%03d", len(s.parts)+1))
		s.parts = append(s.parts, p)
	case "":
		s.report(at, missingHeader(start))
		if isKeyFile(start) {
			_, problems := ParseAuthorizedKeys("", start)
			s.problems = append(s.problems, at.locateAll(problems)...)
		}
	default:
		s.report(at, unsupported(p.mediaType))
	}
}

// sniff tells a document's type by its first line.
func sniff(start []byte) string {
	line := strings.ToLower(string(start[:min(len(start), 40)]))
	for _, kind := range [...]struct{ prefix, mediaType string }{
		{"#cloud-config-archive", "text/cloud-config-archive"},
		{"#cloud-config-jsonp", "text/cloud-config-jsonp"},
		{"#cloud-config", typeCloudConfig},
		{"#!", typeScript},
		{"age-encryption.org/", typeAge},
		{"-----begin age ", typeAge},
		{"#include", "text/x-include-url"},
		{"#cloud-boothook", "text/cloud-boothook"},
		{"#part-handler", "text/part-handler"},
		{"## template:", "text/jinja2"},
		{"##template:", "text/jinja2"},
	} {
		if strings.HasPrefix(line, kind.prefix) {
			return kind.mediaType
		}
	}
	return ""
}

func missingHeader(start []byte) diag.Problem {
	p := diag.Errorf(code.MissingHeader, `cannot use user-data that starts with neither "#cloud-config" nor "#!"`)
	if format, foreign := netfile.Foreign(start); foreign {
		p.Message = "cannot use " + format.Name + " as user-data"
		return p.WithHint("%s", format.Hint)
	}
	switch lower := bytes.ToLower(start); {
	case isKeyFile(start):
		p.Message = "cannot use a file of SSH keys as user-data"
		return p.WithHint("give it with --ssh-key, or list its keys under ssh_authorized_keys")
	case isNetworkFile(start):
		return p.WithHint(networkHint)
	case bytes.HasPrefix(lower, []byte("# cloud-config")):
		return p.WithHint(`remove the space after "#"`)
	case bytes.HasPrefix(lower, []byte("```")):
		return p.WithHint("remove the lines of backquotes that came with the example")
	case bytes.Contains(lower, []byte("\n#cloud-config")):
		return p.WithHint(`move "#cloud-config" up to the first line`)
	}
	return p.WithHint(`add "#cloud-config" as the first line`)
}

func isKeyFile(text []byte) bool {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return Fingerprint(string(line)) != ""
}

const networkHint = "a node reads network settings only from the seed's network-config, such as --network-config gives"

// isNetworkFile reports whether text is in a format that network-config may have.
func isNetworkFile(text []byte) bool {
	for line := range bytes.Lines(text) {
		if key, _, found := bytes.Cut(bytes.TrimSpace(line), []byte(":")); found && (netfile.IsKey(string(key)) || string(key) == "subnets") {
			return true
		}
	}
	return netfile.IsInterfaces(text)
}

func unsupported(mediaType string) diag.Problem {
	name, hint := "a MIME part of this type", "use text/cloud-config or text/x-shellscript"
	switch mediaType {
	case "text/x-include-url", "text/x-include-once-url":
		name, hint = "#include", "paste the included document in, or point to a config with routerd.config_url"
	case "text/jinja2", "text/jinja":
		name, hint = "a Jinja template", "render the template first"
	case typeAge:
		name, hint = "a file that is encrypted with age", "decrypt it, or name it in a fleet file and pass --identity"
	case "text/cloud-boothook":
		name, hint = "#cloud-boothook", "use bootcmd"
	case "text/cloud-config-archive", "text/cloud-config-jsonp", "text/part-handler":
		name, hint = "#"+strings.TrimPrefix(mediaType, "text/"), "use #cloud-config documents and scripts, in MIME multipart if there are several"
	}
	return diag.Errorf(code.UnsupportedFormat, "cannot use %s", name).WithHint("%s", hint)
}

// origins names the file of each parsed node, since a merged tree has several.
type origins map[*yaml.Node]string

// parse sets the root of each cloud-config part. The parts share the limits.
func (o origins) parse(parts []part) diag.List {
	var problems diag.List
	for i := range parts {
		p := &parts[i]
		if problems = append(problems, p.locateAll(lint.Header(p.body))...); p.mediaType != typeCloudConfig {
			problems = append(problems, p.locateAll(lint.Script(p.body))...)
			continue
		}
		opts := yamldoc.Options{MaxSize: max(len(p.body), MaxNodeSize/len(parts)), MaxNodes: maxValues / len(parts), LinesBefore: p.linesBefore}
		doc, found := yamldoc.Parse(p.file, p.body, opts)
		problems = append(problems, found...)
		switch {
		case doc == nil || yamldoc.IsNull(doc.Root):
		case doc.Root.Kind != yaml.MappingNode:
			problem := diag.Errorf(code.NotAMap, "cannot use #cloud-config whose top level is %s: it must be a map", yamldoc.Describe(doc.Root))
			problems = append(problems, doc.AtNode(problem.WithHint(`write "key: value" lines`), doc.Root))
		default:
			p.root = doc.Root
			o.record(p.root, p.file)
			problems = slices.Concat(problems, lint.Comments(doc, p.linesBefore), lint.Placeholders(doc))
		}
	}
	return problems
}

func (o origins) record(n *yaml.Node, file string) {
	if _, seen := o[n]; seen {
		return
	}
	o[n] = file
	for _, child := range n.Content {
		o.record(child, file)
	}
}

func (o origins) locate(p diag.Problem, n *yaml.Node) diag.Problem {
	p.File, p.Line, p.Column = o[n], n.Line, n.Column
	return p
}

// scripts returns the script parts in cloud-init's order, which is by file name.
func scripts(parts []part) []Script {
	var list []Script
	for _, p := range parts {
		if p.mediaType != typeScript {
			continue
		}
		body := trimStart(p.body)
		if first, _, _ := bytes.Cut(body, []byte("\n")); bytes.Contains(first, []byte("\r")) {
			body, _ = checkText("", body)
		}
		list = append(list, Script{Name: p.filename, Body: body})
	}
	slices.SortStableFunc(list, func(a, b Script) int { return cmp.Compare(a.Name, b.Name) })
	return withUniqueNames(list)
}

func withUniqueNames(list []Script) []Script {
	taken := map[string]bool{}
	for i := range list {
		for taken[list[i].Name] {
			list[i].Name += "_"
		}
		taken[list[i].Name] = true
	}
	return list
}
