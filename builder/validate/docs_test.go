package validate

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// TestExamplesInTheManual checks each fenced block that is marked as a whole file.
func TestExamplesInTheManual(t *testing.T) {
	const (
		key    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops"
		router = "{apiVersion: routerd.net/v1alpha1, kind: Router}"
	)
	// These are the files that the manual has its reader make.
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"ops.pub": key, ".ssh/id_ed25519.pub": key, "common.yaml": "#cloud-config\ntimezone: UTC\n",
		"configs/rt07/router.yaml": router, "configs/rt07/secrets/wg0.key": "k", "configs/rt08.yaml": router, "configs/edge1.yaml": router,
	})
	t.Setenv("HOME", dir)
	for _, example := range testenv.Examples(t) {
		r := Data(filepath.Join(dir, "example"), []byte(example.Text), Options{})
		problems := slices.DeleteFunc(r.Problems, func(p diag.Problem) bool {
			return p.Severity == diag.Info || p.Code == "hostname_missing"
		})
		if string(r.Kind) != example.Kind || len(problems) > 0 {
			t.Errorf("%s: the %s example is taken for %s\n%v", example.Where, example.Kind, r.Kind, problems)
		}
	}
}

func TestEveryProblemCodeIsDocumented(t *testing.T) {
	page, err := os.ReadFile(testenv.Path(t, "docs", "problems.md"))
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]bool{}
	for _, cell := range regexp.MustCompile("(?m)^\\| *`[^|]*").FindAllString(string(page), -1) {
		for _, code := range regexp.MustCompile(`\w+`).FindAllString(cell, -1) {
			documented[code] = true
		}
	}
	codes, literals := scanSource(t)
	for code, where := range codes {
		if !documented[code] {
			t.Errorf("%s: docs/problems.md has no row for %s", where, code)
		}
	}
	for code := range documented {
		if !literals[code] {
			t.Errorf("docs/problems.md has a row for %s, which nothing reports", code)
		}
	}
	if codes["sha256_mismatch"] == "" || codes["duplicate_key"] == "" || codes["network_config_invalid"] == "" {
		t.Errorf("the scan misses codes: it found %v", codes)
	}
}

// scanSource returns each problem code with its place, and every string literal.
func scanSource(t *testing.T) (codes map[string]string, literals map[string]bool) {
	t.Helper()
	codes, literals = map[string]string{}, map[string]bool{}
	files, shape := token.NewFileSet(), regexp.MustCompile(`^"[a-z0-9]+(_[a-z0-9]+)+"$`)
	visit := func(n ast.Node) bool {
		if literal, ok := n.(*ast.BasicLit); ok {
			literals[strings.Trim(literal.Value, `"`)] = true
		}
		for _, value := range codeValues(n) {
			if literal, ok := value.(*ast.BasicLit); ok && shape.MatchString(literal.Value) {
				codes[strings.Trim(literal.Value, `"`)] = files.Position(literal.Pos()).String()
			}
		}
		return true
	}
	for _, top := range []string{"bootstrap", "builder", "cmd", "overlay"} {
		err := filepath.WalkDir(testenv.Path(t, top), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err == nil {
				ast.Inspect(file, visit)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return codes, literals
}

// codeValues returns what a piece of syntax uses as a code: the first argument of
// diag's constructors, and the value of anything whose name starts with "code".
func codeValues(n ast.Node) (values []ast.Expr) {
	named := func(name ast.Expr, value ast.Expr) {
		if selector, ok := name.(*ast.SelectorExpr); ok {
			name = selector.Sel
		}
		if ident, ok := name.(*ast.Ident); ok && strings.HasPrefix(strings.ToLower(ident.Name), "code") {
			values = append(values, value)
		}
	}
	switch n := n.(type) {
	case *ast.CallExpr:
		if f, ok := n.Fun.(*ast.SelectorExpr); ok && len(n.Args) > 1 && slices.Contains([]string{"Errorf", "Warningf", "Infof"}, f.Sel.Name) {
			return n.Args[:1]
		}
	case *ast.KeyValueExpr:
		named(n.Key, n.Value)
	case *ast.ValueSpec:
		for i, value := range n.Values {
			named(n.Names[i], value)
		}
	case *ast.AssignStmt:
		for i, value := range n.Rhs {
			named(n.Lhs[i], value)
		}
	}
	return values
}
