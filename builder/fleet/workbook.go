package fleet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const maxUnpackedWorkbook = 128 << 20

// isWorkbook is true of the kinds that cannot be read too, so that they can be named.
func isWorkbook(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) && (bytes.Contains(data, []byte("xl/workbook")) || bytes.Contains(data, []byte("opendocument.spreadsheet"))) ||
		bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0"))
}

// loadWorkbook reads the first sheet that has nodes, as it would be saved as CSV. A problem's line and column are its cell's.
func loadWorkbook(name string, data []byte, names *columns) (table *yamldoc.Document, problems diag.List) {
	problem := func(severity diag.Severity, message, hint string) diag.List {
		return diag.List{{Code: code.CSVInvalid, Severity: severity, File: name, Message: message, Hint: hint}}
	}
	const saveAs = `save it as .xlsx without a password, or as "CSV UTF-8"`
	if !bytes.Contains(data, []byte("xl/workbook.xml")) {
		return nil, problem(diag.Error, "this is a spreadsheet, but an .ods, .xls or .xlsb, or locked, or cut short", saveAs)
	}
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxUnpackedWorkbook, UnzipXMLSizeLimit: maxUnpackedWorkbook})
	if err != nil {
		return nil, problem(diag.Error, "cannot read the workbook: "+err.Error(), saveAs)
	}
	defer book.Close()
	found := false
	for _, sheet := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		rows, err := readSheet(book, sheet, names)
		switch {
		case err != nil:
			return nil, problem(diag.Error, fmt.Sprintf("cannot read the sheet %q: %v", sheet, err), "")
		case rows == nil:
		case found:
			problems = append(problems, problem(diag.Warning, fmt.Sprintf("the sheet %q has a hostname column too, and is not read", sheet), "move its nodes to the first, or hide it")...)
		default:
			text, lines := asCSV(rows)
			table, problems = parseCSV(name, text, names, lines)
			found = true
		}
	}
	if !found {
		return nil, problem(diag.Error, fmt.Sprintf("no sheet has a hostname column in its first %d rows", maxTitleLines), "name one so; in a fleet.yaml, columns: can say which it is")
	}
	return table, problems
}

// readSheet returns the cells as they are shown, or nil if the sheet has no header.
func readSheet(book *excelize.File, sheet string, names *columns) (rows [][]string, err error) {
	reader, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	header := -1
	for cells := 0; reader.Next() && (header >= 0 || len(rows) < maxTitleLines); {
		row, err := reader.Columns()
		if cells += len(row); err != nil || cells > maxCells {
			return nil, cmp.Or(err, fmt.Errorf("it has more than %d cells", maxCells))
		}
		if header < 0 && names.hostname(row) >= 0 {
			header = len(rows)
		}
		rows = append(rows, row)
	}
	if header < 0 {
		return nil, reader.Error()
	}
	return rows, cmp.Or(reader.Error(), fillBlanks(book, sheet, rows, header))
}

// fillBlanks sees to the cells under the header that look empty to a program, and not to a person.
func fillBlanks(book *excelize.File, sheet string, rows [][]string, header int) error {
	width, blanks := len(rows[header]), 0
	for r := header + 1; r < len(rows); r++ {
		if len(rows[r]) == 0 {
			continue
		}
		if blanks += width; blanks > maxCells {
			return fmt.Errorf("it has more than %d cells", maxCells)
		}
		rows[r] = append(rows[r], make([]string, max(0, width-len(rows[r])))...)
		for c, value := range rows[r] {
			cell, _ := excelize.CoordinatesToCellName(c+1, r+1) // They were read from such a name.
			if value == "" && lacksResult(book, sheet, cell) {
				return errors.New(cell + " has a formula that was never worked out; open the workbook in a spreadsheet, and save it")
			}
		}
	}
	merged, err := book.GetMergeCells(sheet, true)
	for _, area := range merged {
		c, top, _ := excelize.CellNameToCoordinates(area.GetStartAxis())
		_, bottom, _ := excelize.CellNameToCoordinates(area.GetEndAxis())
		for r := top; top > header+1 && r < min(bottom, len(rows)) && c > 0 && c <= min(len(rows[r]), len(rows[top-1])); r++ {
			rows[r][c-1] = rows[top-1][c-1]
		}
	}
	return err
}

// lacksResult is false of a formula that gave an empty text, which is marked as text.
func lacksResult(book *excelize.File, sheet, cell string) bool {
	if formula, _ := book.GetCellFormula(sheet, cell); formula == "" {
		return false
	}
	kind, _ := book.GetCellType(sheet, cell)
	merged, _ := book.GetCellValue(sheet, cell)
	return merged == "" && kind != excelize.CellTypeFormula && kind != excelize.CellTypeSharedString
}

// asCSV also returns the row of each line.
func asCSV(rows [][]string) ([]byte, []int) {
	var (
		text  bytes.Buffer
		lines []int
	)
	w := csv.NewWriter(&text)
	for i, row := range rows {
		_ = w.Write(row) // A buffer takes everything.
		lines = append(lines, slices.Repeat([]int{i + 1}, 1+strings.Count(strings.Join(row, ""), "\n"))...)
	}
	w.Flush()
	return text.Bytes(), lines
}
