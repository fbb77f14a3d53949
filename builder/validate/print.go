package validate

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
)

// excerptWidth is how much of a long source line is shown.
const excerptWidth = 100

// Print writes each problem with its source line and hint, then the verdict.
func (r *Result) Print(w io.Writer) error {
	var out bytes.Buffer
	sources := map[string]source{}
	counts := map[diag.Severity]int{}
	for _, p := range r.Problems {
		counts[p.Severity]++
		fmt.Fprintf(&out, "%s: %s: %s [%s]\n", printable(p.Position()), p.Severity, printable(p.Message), p.Code)
		if _, loaded := sources[p.File]; !loaded && p.Line > 0 {
			sources[p.File] = r.source(p.File)
		}
		if s := sources[p.File]; p.Line > 0 && p.Line <= len(s.lines) {
			out.WriteString(excerpt(s.masked(p), p))
		}
		if p.Hint != "" {
			fmt.Fprintf(&out, "    hint: %s\n", printable(p.Hint))
		}
	}
	verdict := map[bool]string{true: "ok", false: "not valid"}[r.Valid]
	fmt.Fprintf(&out, "%s: %s (%s%s%s)\n", printable(r.File), verdict, r.Kind, counted(counts, diag.Error), counted(counts, diag.Warning))
	_, err := out.WriteTo(w)
	return err
}

func counted(counts map[diag.Severity]int, severity diag.Severity) string {
	switch counts[severity] {
	case 0:
		return ""
	case 1:
		return ", 1 " + string(severity)
	}
	return fmt.Sprintf(", %d %ss", counts[severity], severity)
}

// source has no lines for what is not text: its line numbers would not
// be those of the problem.
func (r *Result) source(name string) source {
	limits := yamldoc.Options{MaxSize: fleet.MaxSize}
	data, known := r.sources[name]
	if info, err := os.Stat(name); !known && err == nil && info.Mode().IsRegular() {
		data, _ = yamldoc.ReadFile(name, limits)
	}
	text, _ := yamldoc.Text(name, data, limits)
	return newSource(name, text)
}

// excerpt shows a line with a mark under the problem's column.
func excerpt(line string, p diag.Problem) string {
	runes := []rune(printable(line))
	column := min(max(p.Column-1, 0), len(runes))
	if start := column - excerptWidth/2; len(runes) > excerptWidth && start > 0 {
		runes, column = append([]rune("..."), runes[start:]...), column-start+len("...")
	}
	if len(runes) > excerptWidth {
		runes = append(runes[:excerptWidth], []rune("...")...)
	}
	return fmt.Sprintf("%8d | %s\n%8s | %*s\n", p.Line, string(runes), "", column+1, "^")
}

// printable keeps a file from sending commands to the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
