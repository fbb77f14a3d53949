package fleet

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// checkTitles warns of a line above the header that looks like a node, as after
// sorting a sheet together with its header.
func (t *table) checkTitles(text []byte) {
	column := t.names.hostname(t.titles)
	for i, line := range bytes.Split(text, []byte("\n")) {
		cells, _ := newCSVReader(line, t.start.comma).Read()
		if len(cells) == len(t.titles) && userdata.CheckHostname(cells[column]) == nil && (len(cells) == 1 || strings.Join(cells, "") != cells[column]) {
			t.report(&yaml.Node{Line: i + 1, Column: 1}, diag.Warningf(code.CSVInvalid, "this line is above the header, and is not read"), "if it is a node, move it below")
		}
	}
}

// isNoNode recognises a repeated header and a comment. In a column for people,
// "#" starts a number or a note instead.
func (t *table) isNoNode(cells []string) bool {
	return slices.EqualFunc(cells, t.titles, func(a, b string) bool { return squash(a) == squash(b) }) ||
		t.keys[0] != nil && strings.HasPrefix(cells[0], "#") && !slices.Contains(formulaErrors, strings.TrimSpace(cells[0]))
}

// checkNote warns of a note whose opening quote has swallowed the rows below it.
func (t *table) checkNote(i int, note string) {
	if _, below, ok := strings.Cut(note, "\n"); ok && strings.Count(below, string(t.start.comma)) >= len(t.titles)-1 {
		t.report(t.cell(i, ""), diag.Warningf(code.CSVInvalid, "this cell holds lines that look like rows, and they are not read"), "close its quote")
	}
}

// checkSkipped warns of a comment that has a node's cells.
func (t *table) checkSkipped(cells []string) {
	hasMore := strings.TrimSpace(strings.Join(cells[1:], "")) != ""
	if strings.HasPrefix(cells[0], "#") && (hasMore || len(t.titles) == 1) {
		t.report(t.cell(0, ""), diag.Warningf(code.CSVInvalid, `this row starts with "#", and is not read`), `if it is a node, remove the "#"`)
	}
}

// checkBareRows warns of nodes that may be the titles of sections.
func (t *table) checkBareRows() {
	isBare := func(row *yaml.Node) bool { return len(row.Content) == 2 && yamldoc.Get(row, "hostname") != nil }
	if !slices.ContainsFunc(t.doc.Root.Content, func(row *yaml.Node) bool { return len(row.Content) > 2 }) {
		return
	}
	for _, row := range t.doc.Root.Content {
		if isBare(row) {
			t.report(row, diag.Warningf(code.CSVInvalid, "this row has only a hostname, unlike others, and becomes a node"), `if it is a title, start it with "#"`)
		}
	}
}

// checkEnd warns of a file that stops in the middle of its last row.
func (t *table) checkEnd(cells []string) {
	atEnd := t.start.offset+int(t.reader.InputOffset()) == len(t.doc.Text)
	if atEnd && len(cells) < len(t.titles) && !bytes.HasSuffix(t.doc.Text, []byte("\n")) {
		t.report(t.cell(0, ""), diag.Warningf(code.CSVInvalid, "the file ends before this row's last cell"), "check that it was not cut short")
	}
}

// checks reads a cell of health checks, one a line, as "ping=HOST" or "ping: HOST".
func (t *table) checks(i int, cell string) *yaml.Node {
	list := t.cell(i, "")
	list.Kind, list.Tag = yaml.SequenceNode, "!!seq"
	for line := range strings.Lines(cell) {
		item := t.cell(i, strings.TrimSpace(line))
		if end := strings.IndexAny(line, "=:"); end >= 0 {
			item.Kind, item.Tag = yaml.MappingNode, "!!map"
			item.Content = []*yaml.Node{t.cell(i, strings.TrimSpace(line[:end])), t.cell(i, line[end+1:])}
		}
		if item.Value != "" {
			list.Content = append(list.Content, item)
		}
	}
	return list
}

// formattedNumber is such as 9000.0, 9,000, 0,5 or 5E-01.
var formattedNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-?(\d+\.0+|\d+,\d+|\d{1,3}([,'\pZ]\d{3})+|\d([.,]\d+)?[Ee][+-]\d\d)$`)
})

// addVar puts a cell of a column vars.NAME under the row's vars.
func (t *table) addVar(row *yaml.Node, i int, value string) {
	if formattedNumber().MatchString(value) {
		t.report(t.cell(i, ""), diag.Warningf(code.CSVInvalid, "this looks like a number that a spreadsheet has formatted, and is filled in as text"), "if it is a number, write it in plain digits")
	}
	putVar(row, t.cell(i, strings.TrimPrefix(t.keys[i].Value, varsKey+".")), t.cell(i, value))
}
