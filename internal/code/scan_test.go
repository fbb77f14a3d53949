package code

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

var shape = regexp.MustCompile(`^[a-z0-9]+(_[a-z0-9]+)+$`)

// inspect visits the syntax of the Go files under root, but for the tests'.
func inspect(t *testing.T, root string, visit func(file string, n ast.Node)) {
	t.Helper()
	testenv.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (entry.Name()[0] == '.' || slices.Contains([]string{"testdata", "out"}, entry.Name())):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, func(n ast.Node) bool { visit(path, n); return true })
		}
		return err
	}))
}

// literal returns the text of a string literal, or "".
func literal(n ast.Node) (text string) {
	if n, ok := n.(*ast.BasicLit); ok {
		text, _ = strconv.Unquote(n.Value)
	}
	return text
}

// lastName returns the name that an expression ends in, or "".
func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// takers holds the functions whose first parameter is called code.
type takers map[string]bool

// scoped tells a private function from those of its name in other packages.
func scoped(file, function string) string {
	if ast.IsExported(function) {
		return function
	}
	return filepath.Join(filepath.Dir(file), function)
}

func codeTakers(t *testing.T) takers {
	t.Helper()
	found := takers{}
	inspect(t, testenv.Path(t), func(file string, n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); ok && f.Type.Params.NumFields() > 0 {
			if names := f.Type.Params.List[0].Names; len(names) > 0 && names[0].Name == "code" {
				found[scoped(file, f.Name.Name)] = true
			}
		}
	})
	if !found["Errorf"] {
		t.Fatalf("the scan misses diag.Errorf: it found %v", found)
	}
	return found
}

// codesIn returns what a piece of syntax uses as a code: a taker's first argument,
// and what is given to or compared with a name that starts with "code".
func (ts takers) codesIn(file string, n ast.Node) (values []ast.Expr) {
	named := func(name, value ast.Expr) {
		if strings.HasPrefix(strings.ToLower(lastName(name)), "code") {
			values = append(values, value)
		}
	}
	switch n := n.(type) {
	case *ast.CallExpr:
		if len(n.Args) > 0 && ts[scoped(file, lastName(n.Fun))] {
			return n.Args[:1]
		}
	case *ast.KeyValueExpr:
		named(n.Key, n.Value)
	case *ast.BinaryExpr:
		named(n.X, n.Y)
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
