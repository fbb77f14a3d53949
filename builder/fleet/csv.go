package fleet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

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
func findHeader(text []byte, names *columns) (header, bool) {
	h := header{line: 1}
	for line := range bytes.Lines(text) {
		for _, h.comma = range ",;\t|" {
			cells, _ := newCSVReader(line, h.comma).Read()
			if names.hostname(cells) >= 0 {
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
	h, _ := findHeader(text, new(columns))
	return h.line
}

func newCSVReader(text []byte, comma rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	// Trimming would take the tab after an empty cell for white space.
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = comma, -1, comma != '\t'
	return r
}

// table turns a CSV file's rows into YAML maps, so that both kinds of file are
// decoded, and their problems placed, by the same code.
type table struct {
	doc    *yamldoc.Document
	reader *csv.Reader
	start  header
	names  *columns
	// rows has, for each line of a workbook's text, the sheet's row.
	rows     []int
	titles   []string
	keys     []*yaml.Node // nil for a column that is not read
	problems diag.List
}

func parseCSV(name string, text []byte, names *columns, rows []int) (*yamldoc.Document, diag.List) {
	t := &table{names: names, rows: rows, doc: &yamldoc.Document{Name: name, Text: text, Root: &yaml.Node{Kind: yaml.SequenceNode, Line: 1, Column: 1}}}
	var ok bool
	if t.start, ok = findHeader(text, names); !ok {
		t.report(t.doc.Root, diag.Errorf(code.CSVInvalid, "none of the first %d lines has a hostname column", maxTitleLines), "start the table with a row of column names; in a fleet.yaml, columns: can say which is the hostname")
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
	if line += t.start.line - 1; t.rows != nil {
		line, column = t.rows[line-1], i+1
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: line, Column: column}
}

func (t *table) readHeader(titles []string) {
	t.titles, t.keys = titles, make([]*yaml.Node, len(titles))
	seen, fromNetBox, keys := map[string]bool{}, isNetBox(titles), t.names.keysOf(titles)
	hasMAC := slices.Contains(keys, "mac")
	for i, title := range titles {
		key := keys[i]
		variable, isVar := strings.CutPrefix(key, varsKey+".")
		switch at := t.cell(i, key); {
		case isVar && !template.IsName(variable):
			t.report(at, badVarName(code.CSVInvalid), "name the column like vars.lan_address")
		case key == ignore:
			if near := yamldoc.Suggest(title, nodeKeys()); fromNetBox && near != "" && !t.names.renames(title) && !slices.Contains(netBoxLookalikes, squash(title)) {
				t.report(at, diag.Warningf(code.UnknownKey, "the column %.40q is not read", title), "did you mean "+near+"?")
			}
		case key == "":
			hint := `start its name with "#" to have it ignored, or list it under columns: in a fleet.yaml`
			if near := yamldoc.Suggest(title, nodeKeys()); near != "" {
				hint = "did you mean " + near + "?"
			}
			t.report(at, diag.Errorf(code.UnknownKey, "unknown column %s", yamldoc.Name(strings.TrimSpace(title))), hint)
		case key == "address" && fromNetBox && !hasMAC && !t.names.renames(title):
			t.report(at, diag.Warningf(code.CSVInvalid, "the column %.40q is not read, as none gives the card's MAC; the nodes start by DHCP", title),
				"export a custom field called mac too, or ignore this under columns: in a fleet.yaml")
		case seen[key] && (key != "address" || !fromNetBox && !t.names.renames(title)):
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
		case t.keys[i].Value == "address" && yamldoc.Get(row, "address") != nil:
			// NetBox has a column for each family, and one that repeats either.
			if earlier := yamldoc.Get(row, "address"); !slices.Contains(strings.Fields(earlier.Value), value) {
				earlier.Value += " " + value
			}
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
