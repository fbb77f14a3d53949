//go:build system && slow

package fleet

import (
	"os/exec"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestAWorkbookThatLibreOfficeHasSaved(t *testing.T) {
	s := newSite(t, map[string]string{"plain.csv": twoNodes, "formulas.xlsx": workbook(t, func(book *excelize.File) {
		must(t, book.SetCellValue("Nodes", "B5", nil))
		must(t, book.SetCellFormula("Nodes", "B5", "B4+1"))
		must(t, book.SetCellFormula("Nodes", "C5", `IF(B5>0,"","x")`))
	})})
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "soffice"), "-env:UserInstallation=file://"+t.TempDir(),
		"--headless", "--convert-to", "xlsx", "--outdir", "saved", "plain.csv", "formulas.xlsx")
	cmd.Dir = s.dir
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	for _, name := range []string{"saved/plain.xlsx", "saved/formulas.xlsx"} {
		want(t, outputOf(t, "nodes.xlsx", map[string]string{"nodes.xlsx": s.read(name)}), outputOf(t, "nodes.csv", map[string]string{"nodes.csv": twoNodes}))
	}
}
