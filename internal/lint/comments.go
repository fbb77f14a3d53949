package lint

import (
	"cmp"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

var (
	publicKey = pattern(`(ssh|ecdsa|sk)-[\w@.-]+(\s|\\[nt])+AAAA[A-Za-z0-9+/]{40}`)
	// closed is what a shell reads as complete: an escape, a quoted string, a substitution.
	closed = pattern(`\\.|'[^']*'|"(\\.|[^"\\])*"|` + "`[^`]*`" + `|\$\([^()]*\)|\$\{[^{}]*\}`)
	opener = pattern("['\"`]" + `|\$[({]`)
	// A remark has a space after its "#", or is several words.
	tightWord   = pattern(`^#+[^\s#]\S*$|^#+$`)
	redirection = pattern(`\s>>?\s*/|\|\s*(sudo )?tee\s`)
)

// maxFolded is how many lines of a value are looked at.
const maxFolded = 200

func swallowed(what, hint string) diag.Problem {
	return diag.Warningf(code.TextInComment, "%s is taken for a comment", what).WithHint("%s", hint)
}

// SecondKey warns of a key in the comment of an authorized_keys line. That key is not
// read, since it may be one that was withdrawn, or be meant to share the first one's limits.
func SecondKey(line string) diag.List {
	if _, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil || !publicKey().MatchString(comment) {
		return nil
	}
	return diag.List{secondKey()}
}

func secondKey() diag.Problem {
	return diag.Warningf(code.TextInComment, "a second SSH key is taken for the comment of the first, and opens nothing").
		WithHint(`give each key its own line; in a YAML list, start each with "- " at the same indentation`)
}

// Comments warns of each value that a "#" has cut short. linesBefore is as in yamldoc.Options.
func Comments(doc *yamldoc.Document, linesBefore int) (problems diag.List) {
	lines := sync.OnceValue(func() []string { return strings.Split(string(doc.Text), "\n") })
	for v := range values(doc, "#") {
		p, found := v.cut()
		if !found && (v.use == command || v.use == content) && v.Style&yaml.LiteralStyle == 0 {
			p, found = v.folded(lines()[min(max(v.Line-linesBefore, 1)-1, len(lines())):])
		}
		if found && len(problems) < maxProblems {
			problems = append(problems, doc.AtNode(p, v.Node))
		}
	}
	return problems
}

// cut judges the comment that follows a value without quotes.
func (v value) cut() (diag.Problem, bool) {
	comment := v.LineComment
	if v.Value == "" {
		comment = cmp.Or(comment, v.key.LineComment)
	}
	switch {
	case comment == "" || v.Style != 0 || v.Tag == "!!bool":
	case publicKey().MatchString(v.Value) && publicKey().MatchString(comment):
		return secondKey(), true
	case v.use == password && tightWord().MatchString(comment) && !strings.HasPrefix(v.Value, "$"),
		v.use == content && v.Value == "" && v.key.Value == "content",
		(v.use == command || v.use == content) && isUnfinished(v.Value, comment):
		return swallowed("in "+v.name()+`, the text from "#" on`, `put the whole value in quotes, or below "|"`), true
	}
	return diag.Problem{}, false
}

// isUnfinished reports whether a command needs the comment after it.
func isUnfinished(command, comment string) bool {
	isOpen := func(text string) bool { return opener().MatchString(closed().ReplaceAllString(text, "")) }
	prints := strings.HasPrefix(command+" ", "echo ") || strings.HasPrefix(command, "printf ")
	return isOpen(command) && !isOpen(command+" "+comment) || prints && !strings.ContainsAny(command, ">|") && redirection().MatchString(comment)
}

// folded finds a comment line that YAML has joined with the line below it, which a
// shell then skips too. lines start at the value's.
func (v value) folded(lines []string) (diag.Problem, bool) {
	if !strings.Contains(v.Value, "#") {
		return diag.Problem{}, false
	}
	rest := v.Value
	for i := 1; i+1 < min(len(lines), maxFolded); i++ {
		line, next := strings.TrimSpace(lines[i]), strings.Trim(lines[i+1], " \t\"'")
		_, after, inValue := strings.Cut(rest, line)
		if !inValue {
			break
		}
		if rest = after; strings.HasPrefix(line, "#") && next != "" && next[0] != '#' && strings.HasPrefix(rest, " "+next) {
			return swallowed("in "+v.name()+`, a line that YAML joins to a "#" line above it`, `write "|" before the lines, which keeps them apart`), true
		}
	}
	return diag.Problem{}, false
}
