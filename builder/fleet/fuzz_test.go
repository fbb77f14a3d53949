package fleet

import (
	"testing"

	"github.com/xuri/excelize/v2"

	"archive/zip"
	"bytes"
	"maps"
	"slices"
)

// checkInventory holds what is true of any input: it has nodes or an error, and every problem can be shown.
func checkInventory(t *testing.T, data []byte) {
	const name = "/nonexistent/nodes"
	problems := Check(name, data, Options{})
	if inv, _ := load(name, data); (inv == nil || len(inv.members) == 0) && !problems.HasErrors() {
		t.Error("no nodes, and no error")
	}
	for _, p := range problems {
		if p.Code == "" || p.Message == "" {
			t.Errorf("got %#v", p)
		}
	}
}

func FuzzTerraform(f *testing.F) {
	f.Add([]byte(`[{"hostname":"a","vmid":107,"address":null}]`))
	f.Add([]byte(`{"a":{"vmid":107,"mac":"` + mac + `","address":["192.0.2.7/24"]},"b":null}`))
	f.Add([]byte(`{"r":{"sensitive":false,"type":"x","value":{"nodes":{"a":{}}}},"columns":{"sensitive":false,"type":"x","value":{"*":"ignore"}}}`))
	f.Fuzz(checkInventory)
}

// The inputs are the parts of the archive, as a changed byte of the archive itself only spoils a checksum.
func FuzzWorkbook(f *testing.F) {
	f.Add(`<sheetData><row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is><t>vmid</t></is></c></row>`+
		`<row r="2"><c r="A2" t="s"><v>1</v></c><c r="B2"><v>107</v></c></row><row r="3"><c r="A3" t="str"><v>b</v></c></row></sheetData>`+
		`<mergeCells><mergeCell ref="B2:B3"/></mergeCells>`, `<si><t>hostname</t></si><si><t>a</t></si>`)
	const header = `<sheetData><row r="1"><c r="A1" t="s"><v>0</v></c></row>`
	for _, rest := range []string{
		`<row r="2"><c r="A2" t="s"><v>-1</v></c></row></sheetData>`,
		`<row r="-2"><c s="-1"><f>1</f><v>1</v></c><c/></row></sheetData>`,
		`<row r="2"><c r="A2"><v>1</v></c></row></sheetData><mergeCells><mergeCell ref="A9:A3"/><mergeCell ref=""/></mergeCells>`,
	} {
		f.Add(header+rest, `<si><t>hostname</t></si>`)
	}
	const space = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">`
	blank, err := excelize.NewFile().WriteToBuffer()
	must(f, err)
	parts, err := zip.NewReader(bytes.NewReader(blank.Bytes()), int64(blank.Len()))
	must(f, err)
	f.Fuzz(func(t *testing.T, sheet, texts string) {
		var book bytes.Buffer
		w := zip.NewWriter(&book)
		own := map[string]string{"xl/worksheets/sheet1.xml": "<worksheet" + space + sheet + "</worksheet>", "xl/sharedStrings.xml": "<sst" + space + texts + "</sst>"}
		for _, part := range parts.File {
			if own[part.Name] == "" {
				must(t, w.Copy(part))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(own)) {
			file, err := w.CreateHeader(&zip.FileHeader{Name: name})
			must(t, err)
			_, err = file.Write([]byte(own[name]))
			must(t, err)
		}
		must(t, w.Close())
		checkInventory(t, book.Bytes())
	})
}
