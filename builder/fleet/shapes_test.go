package fleet

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

const mac = "BC:24:11:00:00:07"

const twoNodes = "hostname,vmid,address,role,mac\nrt07,107,192.0.2.7/24,edge," + mac + "\nrt08,108,,edge,\n"

// workbook has a sheet of notes, and then twoNodes under a title, with the role in a merged cell.
func workbook(t *testing.T, change func(*excelize.File)) string {
	book := excelize.NewFile()
	defer book.Close()
	_, err := book.NewSheet("Nodes")
	must(t, err)
	must(t, book.SetCellValue("Sheet1", "A1", "Ask before you edit"))
	for i, row := range [][]any{{"Our routers, 2026"}, {}, {"Host name", "VMID", "IP address", "Role", "Notes", "MAC"}, {"rt07", 107, " 192.0.2.7/24", "edge", "two\nlines", mac}, {"rt08", 108.0}} {
		must(t, book.SetSheetRow("Nodes", fmt.Sprint("A", i+1), &row))
	}
	must(t, book.MergeCell("Nodes", "D4", "D5"))
	change(book)
	data, err := book.WriteToBuffer()
	must(t, err)
	return data.String()
}

// asOpenpyxlWrites leaves a formula's cell without a type.
func asOpenpyxlWrites(t *testing.T, book string) string {
	in, err := zip.NewReader(strings.NewReader(book), int64(len(book)))
	must(t, err)
	var changed strings.Builder
	out := zip.NewWriter(&changed)
	for _, f := range in.File {
		data, err := fs.ReadFile(in, f.Name)
		must(t, err)
		w, err := out.Create(f.Name)
		must(t, err)
		fmt.Fprint(w, strings.ReplaceAll(string(data), ` t="str"`, ""))
	}
	must(t, out.Close())
	return changed.String()
}

func outputOf(t *testing.T, name string, files map[string]string) map[string]string {
	t.Helper()
	s := newSite(t, files)
	if problems := s.try(name, Options{}).Problems; problems.HasErrors() {
		t.Fatal(problems)
	}
	return s.tree()
}

func TestEveryShapeGivesTheSameOutput(t *testing.T) {
	const (
		list  = `[{"hostname":"rt07","vmid":107,"mac":"` + mac + `","address":"192.0.2.7/24","role":"edge"},{"hostname":"rt08","vmid":108,"address":null,"role":"edge"}]`
		byKey = `{"rt07":{"vmid":107,"mac":"` + mac + `","address":["192.0.2.7/24"],"role":"edge"},"rt08":{"vmid":108,"role":"edge"}}`
		other = `"region":{"sensitive":false,"type":"string","value":"jp"}`
	)
	output := func(name, value string) string {
		return `{` + other + `,"` + name + `":{"sensitive":false,"type":["tuple",[]],"value":` + value + `}}`
	}
	expected := outputOf(t, "nodes.csv", map[string]string{"nodes.csv": twoNodes})
	for name, c := range map[string]struct{ content, columns string }{
		"book.xlsx":      {content: workbook(t, func(*excelize.File) {})},
		"devices.csv":    {content: "Name,Status,Site,Rack,Role,Type,IP Address,IPv4 Address,ID,VMID,MAC\nrt07,Active,A,1,edge,PC,192.0.2.7/24,192.0.2.7/24,1,107," + mac + "\nrt08,Planned,B,,edge,PC,,,2,108\n"},
		"vms.csv":        {content: "Name,Status,Cluster,Role,VCPUs,Memory,Primary IPv4,cf_vmid,cf_mac\nrt07,Active,c,edge,2,2048,192.0.2.7/24,107," + mac + "\nrt08,Active,c,edge,2,2048,,108\n"},
		"list.json":      {content: list},
		"windows.json":   {content: utf16LE(list + "\r\n")},
		"by-key.json":    {content: byKey},
		"outputs.json":   {content: output("nodes", list)},
		"routers.json":   {content: output("routers", byKey)},
		"whole.json":     {content: output("fleet", `{"version":1,"nodes":`+list+`}`)},
		"own-names.csv":  {"Gerät;Nr;Adresse;Rolle;Raum;MAC\nrt07;107;192.0.2.7/24;edge;1;" + mac + "\nrt08;108;;edge;2\n", "{gerät: hostname, Nr: vmid, Adresse: address, Rolle: role, Raum: ignore}"},
		"own-names.json": {strings.NewReplacer(`"hostname"`, `"uptime":5,"name"`, "vmid", "vm_id").Replace(list), "{name: hostname, '*': ignore}"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{name: c.content, "fleet.yaml": "nodes: " + name + "\ncolumns: " + c.columns + "\n"}
			if want(t, outputOf(t, "fleet.yaml", files), expected); c.columns == "" {
				want(t, outputOf(t, name, files), expected)
			}
		})
	}
}

func TestInventoriesThatCannotBeRead(t *testing.T) {
	set := func(cell string, value any) string {
		return workbook(t, func(book *excelize.File) { must(t, book.SetCellValue("Nodes", cell, value)) })
	}
	whole := set("E5", "")
	for reason, content := range map[string]string{
		"nodes:5:2: ":                    set("B5", "many"),
		"no sheet has a hostname column": set("A3", "Box"),
		"cannot read the workbook":       whole[:len(whole)-30],
		"C5 has a formula that was never": asOpenpyxlWrites(t, workbook(t, func(book *excelize.File) {
			must(t, book.SetCellFormula("Nodes", "C5", "C4"))
		})),
		`"Nodes" has a hostname column too`: workbook(t, func(book *excelize.File) {
			must(t, book.SetSheetCol("Sheet1", "A1", &[]string{"hostname", "rt01"}))
		}),
		"an .ods, .xls or .xlsb":      "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
		"none gives the card's MAC":   "Name,Status,Site,IP Address\nrt07,Active,A,192.0.2.7/24\n",
		"an Ansible inventory":        "[routers]\nrt07 ansible_host=192.0.2.7\n",
		"ansible-inventory -i FILE":   "all:\n  hosts:\n    rt07:\n",
		"Terraform's output as text":  "nodes = [\n  {\n    \"hostname\" = \"rt07\"\n  },\n]\n",
		"Terraform's state":           `{"version": 4, "terraform_version": "1.9.0", "outputs": {}}`,
		"NetBox's API":                `{"count": 1, "next": null, "results": [{"name": "rt07"}]}`,
		"the output of qm list":       "      VMID NAME  STATUS\n       107 rt07  running\n",
		"terraform output -json NAME": `{"region":{"sensitive":false,"type":"string","value":"jp"}}`,
		"the nodes have no column":    "columns: {Rolle: role}\nnodes: [{hostname: a}]\n",
		"must become a node's key":    "columns: {Rolle: rol}\nnodes: [{hostname: a}]\n",
	} {
		var said strings.Builder
		for _, p := range Check("nodes", []byte(content), Options{}) {
			fmt.Fprintf(&said, "%s:%d:%d: %s: %s\n", p.File, p.Line, p.Column, p.Message, p.Hint)
		}
		if !strings.Contains(said.String(), reason) {
			t.Errorf("want %q, got:\n%s", reason, &said)
		}
	}
}
