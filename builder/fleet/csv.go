package fleet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/template"
)

const (
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 20
	maxCells      = 2_000_000
)

// columnAliases are the other names that people give a column, squashed.
var columnAliases = map[string]string{
	"macaddress": "mac", "ip": "address", "ipaddress": "address", "noderole": "role", "sshkeys": "ssh_authorized_keys",
}

// ignoredColumns are for people. So is any column whose name starts with "#".
var ignoredColumns = []string{"note", "notes", "comment", "comments", "remark", "remarks", "description"}

// sumLabels start the row that a spreadsheet adds under a table, squashed.
var sumLabels = []string{"total", "totals", "subtotal", "grandtotal", "sum", "summe", "gesamt", "ergebnis"}

// formulaErrors are what a spreadsheet saves for a formula that failed.
var formulaErrors = []string{"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!", "#NV", "#BEZUG!", "#WERT!"}

// header is where a CSV file's table starts.
type header struct {
	offset, line int
	comma        rune
}

// findHeader looks for the first line with a hostname column, and takes as the
// delimiter whichever one makes it so.
func findHeader(text []byte) (header, bool) {
	h := header{line: 1}
	for line := range bytes.Lines(text) {
		for _, h.comma = range ",;\t|" {
			cells, _ := newCSVReader(line, h.comma).Read()
			if slices.ContainsFunc(cells, func(cell string) bool { return squash(cell) == "hostname" }) {
				return h, true
			}
		}
		if h.offset, h.line = h.offset+len(line), h.line+1; h.line > maxTitleLines {
			break
		}
	}
	return header{}, false
}

// HeaderLine returns the number of the line that names a CSV file's columns, or 0.
func HeaderLine(text []byte) int {
	h, _ := findHeader(text)
	return h.line
}

func newCSVReader(text []byte, comma rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	// Trimming would take the tab after an empty cell for white space.
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = comma, -1, comma != '\t'
	return r
}

// squash drops what may differ between two spellings of a column's name.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// table turns a CSV file's rows into YAML maps, so that both kinds of file are
// decoded, and their problems placed, by the same code.
type table struct {
	doc      *yamldoc.Document
	reader   *csv.Reader
	start    header
	titles   []string
	keys     []*yaml.Node // nil for a column that is not read
	problems diag.List
}

func parseCSV(name string, text []byte) (*yamldoc.Document, diag.List) {
	t := &table{doc: &yamldoc.Document{Name: name, Text: text, Root: &yaml.Node{Kind: yaml.SequenceNode, Line: 1, Column: 1}}}
	var ok bool
	if t.start, ok = findHeader(text); !ok {
		t.report(t.doc.Root, diag.Errorf(code.CSVInvalid, "none of the first %d lines has a hostname column", maxTitleLines), "start the table with a row of column names")
		return nil, t.problems
	}
	if bytes.Count(text, []byte{byte(t.start.comma)}) > maxCells {
		t.report(t.doc.Root, diag.Errorf(code.TooLarge, "the table has more than %d cells", maxCells), "delete its unused rows and columns")
		return nil, t.problems
	}
	t.reader = newCSVReader(text[t.start.offset:], t.start.comma)
	for len(t.doc.Root.Content) <= maxNodes {
		cells, err := t.reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			at := &yaml.Node{Line: t.start.line - 1 + syntax.StartLine, Column: 1}
			t.report(at, diag.Errorf(code.CSVInvalid, "%v", syntax.Err), `put a cell that holds a quote inside quotes, and double its own: "a ""b"""`)
			return nil, t.problems
		}
		if t.titles == nil {
			t.readHeader(cells)
			t.checkTitles(text[:t.start.offset])
		} else {
			t.readRow(cells)
		}
	}
	t.checkBareRows()
	return t.doc, t.problems
}

func (t *table) report(at *yaml.Node, p diag.Problem, hint string) {
	t.problems = append(t.problems, t.doc.AtNode(p.WithHint("%s", hint), at))
}

func (t *table) cell(i int, value string) *yaml.Node {
	line, column := t.reader.FieldPos(i)
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: t.start.line - 1 + line, Column: column}
}

func (t *table) readHeader(titles []string) {
	known := nodeKeys()
	t.titles, t.keys = titles, make([]*yaml.Node, len(titles))
	seen := map[string]bool{}
	for i, title := range titles {
		name := squash(title)
		key := columnAliases[name]
		if found := slices.IndexFunc(known, func(key string) bool { return squash(key) == name }); found >= 0 {
			key = known[found]
		}
		if prefix, variable, _ := strings.Cut(title, "."); squash(prefix) == varsKey {
			key = varsKey + "." + strings.ToLower(strings.TrimSpace(variable))
		}
		variable, isVar := strings.CutPrefix(key, varsKey+".")
		switch at := t.cell(i, key); {
		case isVar && !template.IsName(variable):
			t.report(at, badVarName(code.CSVInvalid), "name the column like vars.lan_address")
		case name == "" || name[0] == '#' || slices.Contains(ignoredColumns, name):
		case key == "":
			hint := `start its name with "#" to have it ignored`
			if near := yamldoc.Suggest(title, known); near != "" {
				hint = "did you mean " + near + "?"
			}
			t.report(at, diag.Errorf(code.UnknownKey, "unknown column %s", yamldoc.Name(strings.TrimSpace(title))), hint)
		case seen[key]:
			t.report(at, diag.Errorf(code.CSVInvalid, "there are two %s columns", key), "remove one")
		default:
			t.keys[i], seen[key] = at, true
		}
	}
}

// readRow leaves out empty cells, so that they take their defaults.
func (t *table) readRow(cells []string) {
	if t.isNoNode(cells) {
		t.checkSkipped(cells)
		return
	}
	row := t.cell(0, "")
	row.Kind, row.Tag = yaml.MappingNode, "!!map"
	for i, value := range cells {
		switch value = strings.TrimSpace(value); {
		case value == "":
		case i >= len(t.titles) || squash(t.titles[i]) == "":
			t.report(t.cell(i, ""), diag.Errorf(code.CSVInvalid, "cell %d is under no column name", i+1), "name the column, or put a cell that holds the delimiter inside quotes")
			return
		case t.keys[i] == nil:
			t.checkNote(i, value)
		case slices.Contains(formulaErrors, value):
			t.report(t.cell(i, ""), diag.Errorf(code.CSVInvalid, "%s is a spreadsheet's error, not a value", value), "mend the cell's formula")
			return
		case t.keys[i].Value == "hostname" && slices.Contains(sumLabels, squash(value)):
			t.report(t.cell(i, ""), diag.Errorf(code.CSVInvalid, "this looks like a row of totals, not a node"), "delete the row; a node that is really called so needs a YAML list")
			return
		case t.keys[i].Value == "vmid" || t.keys[i].Value == "config_version":
			// pandas writes 169.0 once a column has an empty cell.
			row.Content = append(row.Content, t.keys[i], t.cell(i, strings.TrimSuffix(value, ".0")))
		case strings.HasPrefix(t.keys[i].Value, varsKey+"."):
			t.addVar(row, i, value)
		case t.keys[i].Value == "health_checks":
			row.Content = append(row.Content, t.keys[i], t.checks(i, value))
		default:
			row.Content = append(row.Content, t.keys[i], t.cell(i, value))
		}
	}
	if len(row.Content) > 0 {
		t.checkEnd(cells)
		t.doc.Root.Content = append(t.doc.Root.Content, row)
	}
}
