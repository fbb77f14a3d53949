// Package diag describes what is wrong with an input, in a form that both a
// person at a terminal and a program reading JSON can act on.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a problem stopped something from happening.
type Severity string

// The severities, worst first.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Problem is one finding. Code is stable across releases; Message is not, and
// never repeats a document's content.
type Problem struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Column   int      `json:"column,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	// Setting names the flag or key whose value is wrong, for a problem that is in no file.
	Setting string `json:"-"`
}

// Errorf returns a problem of severity Error.
func Errorf(code, format string, args ...any) Problem {
	return Problem{Code: code, Severity: Error, Message: fmt.Sprintf(format, args...)}
}

// Warningf returns a problem of severity Warning.
func Warningf(code, format string, args ...any) Problem {
	return Problem{Code: code, Severity: Warning, Message: fmt.Sprintf(format, args...)}
}

// Error formats the problem as "file:line:column: message; hint [code]".
func (p Problem) Error() string {
	text := p.Message
	if where := p.Position(); where != "" {
		text = where + ": " + text
	}
	if p.Hint != "" {
		text += "; " + p.Hint
	}
	return text + " [" + p.Code + "]"
}

// Position returns as much of "file:line:column" as is known.
func (p Problem) Position() string {
	where := p.File
	if p.Line > 0 {
		where += fmt.Sprintf(":%d", p.Line)
		if p.Column > 0 {
			where += fmt.Sprintf(":%d", p.Column)
		}
	}
	return strings.TrimPrefix(where, ":")
}

// List is every problem found in one pass.
type List []Problem

// HasErrors reports whether any problem has severity Error.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return p.Severity == Error })
}

// Err returns the list as an error if it holds one, else nil.
func (l List) Err() error {
	if !l.HasErrors() {
		return nil
	}
	return l
}

// Error formats one problem a line.
func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// WithHint returns the problem with its remedy.
func (p Problem) WithHint(format string, args ...any) Problem {
	p.Hint = fmt.Sprintf(format, args...)
	return p
}

// Has reports whether any problem has that code.
func (l List) Has(code string) bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return p.Code == code })
}

// Sort orders the problems by file and position, and otherwise keeps their order.
func (l List) Sort() {
	slices.SortStableFunc(l, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}
