package lint

import (
	"bytes"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// A header that goes on is a document whose line breaks were lost, or left as "\n".
var (
	runOnHeader      = pattern(`^#cloud-config.*(\\n|[\s#-])[a-z_]+:(\s|\\n|$)`)
	runOnInterpreter = pattern(`^#!\S*( \S+)?(\\r)?\\n`)
	shellInterpreter = pattern(`^#!\S*[/ ]?(env )?(ba|da)?sh\b`)
)

// Header warns of settings or commands on the first line of user-data, which is a comment.
// Its problems, like those of Script, have a line but no file.
func Header(text []byte) diag.List {
	start := bytes.TrimLeft(yamldoc.TrimBOM(text), " \t\r\n")
	line, _, _ := bytes.Cut(start, []byte("\n"))
	line, _, _ = bytes.Cut(line, []byte("\r"))
	if !runOnInterpreter().Match(line) && (!runOnHeader().Match(line) || bytes.Contains(line, []byte(" vim:"))) {
		return nil
	}
	p := swallowed("what follows the header on its line", `start a new line after the header; the line breaks may have been lost, or written as "\n"`)
	p.Line, _ = yamldoc.Position(text, len(text)-len(start))
	return diag.List{p}
}

// Script is Placeholders for a "#!" document.
func Script(text []byte) diag.List {
	found := string(terraform().Find(text))
	if found == "" && shellInterpreter().Match(bytes.TrimSpace(text)) {
		found = shellOf(text).unrendered(string(commentLine().ReplaceAll(text, nil)))
	}
	at := bytes.Index(text, []byte(found))
	if found == "" || at < 0 {
		return nil
	}
	p := unrendered("the script", found)
	p.Line, p.Column = yamldoc.Position(text, at)
	return diag.List{p}
}

var commentLine = pattern(`(?m)(^|\s)#.*$`)
