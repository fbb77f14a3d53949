package code

import (
	"go/ast"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// table returns the constants' names by code.
func table(t *testing.T) map[string]string {
	t.Helper()
	names := map[string]string{}
	inspect(t, testenv.Path(t, "internal", "code"), func(_ string, n ast.Node) {
		spec, ok := n.(*ast.ValueSpec)
		if !ok {
			return
		}
		name, code := spec.Names[0].Name, literal(spec.Values[0])
		oneWord := code == strings.ToLower(name) && code[1:] == name[1:]
		// With this rule, the compiler refuses a code that is there twice.
		if spec.Type != nil || !oneWord && !shape.MatchString(code) || !strings.EqualFold(name, strings.ReplaceAll(code, "_", "")) {
			t.Errorf("%s must be an untyped constant that holds its own name in snake_case", name)
		}
		names[code] = name
	})
	return names
}

func TestTheManualHasOneRowForEachCode(t *testing.T) {
	page, err := os.ReadFile(testenv.Path(t, "docs", "problems.md"))
	testenv.Must(t, err)
	names, rows := table(t), map[string]int{}
	for _, row := range regexp.MustCompile("(?m)^\\| *`(\\w+)` *\\|.*\\w.*\\|.*\\w").FindAllStringSubmatch(string(page), -1) {
		if rows[row[1]]++; names[row[1]] == "" {
			t.Errorf("docs/problems.md has a row for %s, which is not in the table", row[1])
		}
	}
	for code := range names {
		if rows[code] != 1 {
			t.Errorf("docs/problems.md has %d rows that give the meaning and remedy of %s, want 1", rows[code], code)
		}
	}
}

func TestEveryCodeIsUsed(t *testing.T) {
	used := map[string]bool{}
	inspect(t, testenv.Path(t), func(_ string, n ast.Node) {
		if selector, ok := n.(*ast.SelectorExpr); ok && lastName(selector.X) == "code" {
			used[selector.Sel.Name] = true
		}
	})
	for _, name := range table(t) {
		if !used[name] {
			t.Errorf("nothing uses code.%s", name)
		}
	}
}

func TestNoCodeIsALiteral(t *testing.T) {
	names, takers := table(t), codeTakers(t)
	inspect(t, testenv.Path(t), func(file string, n ast.Node) {
		if name := names[literal(n)]; name != "" && !strings.HasSuffix(file, "/internal/code/code.go") {
			t.Errorf("%s: write code.%s for %q", file, name, literal(n))
		}
		for _, value := range takers.codesIn(file, n) {
			if code := literal(value); shape.MatchString(code) && names[code] == "" {
				t.Errorf("%s: add %q to internal/code, and use the constant", file, code)
			}
		}
	})
}
