package main

import (
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestSkipsAndFailuresAreShownAndPassesAreNot(t *testing.T) {
	t.Chdir(testenv.WriteFiles(t, t.TempDir(), map[string]string{"go.mod": "module sample\n", "a_test.go": `package sample
import ("os"; "testing")
func TestPasses(t *testing.T) { t.Log("chatter") }
func TestSkips(t *testing.T) { t.Log("chatter"); t.Skip("no data") }
func TestFails(t *testing.T) { t.Error("wrong value"); t.Log("a journal:\nlong") }
func TestDies(t *testing.T) { t.Log("last words"); os.Exit(3) }
`}))
	for tests, c := range map[string]struct {
		fails bool
		shown []string
	}{
		"Passes|Skips": {false, []string{"ok  \tsample", "not checked (1):\n  sample TestSkips\n    a_test.go:4: no data\n"}},
		"Passes|Fails": {true, []string{"long\n", "--- FAIL: TestFails", "FAIL\tsample", "FAILED (1):\n  sample TestFails\n    a_test.go:5: wrong value\n    a_test.go:5: a journal:\n"}},
		"Dies":         {true, []string{"last words", "FAIL\tsample"}},
	} {
		var out strings.Builder
		if err := run(&out, []string{"-vet=off", "-run", tests}); (err != nil) != c.fails || strings.Contains(out.String(), "chatter") {
			t.Errorf("%s: %v\n%s", tests, err, &out)
		}
		for _, text := range c.shown {
			if !strings.Contains(out.String(), text) {
				t.Errorf("%s: want %q in:\n%s", tests, text, &out)
			}
		}
	}
}
