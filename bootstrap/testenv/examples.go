package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Example is a fenced block of the manual that is marked as a whole file, as in
// "```yaml user-data".
type Example struct {
	Where string
	Kind  string
	Text  string
}

// Examples returns those of the README and of every page under docs.
func Examples(t testing.TB) (examples []Example) {
	t.Helper()
	top, _ := filepath.Glob(Path(t, "*.md"))
	pages, _ := filepath.Glob(Path(t, "docs", "*.md"))
	fence := regexp.MustCompile("(?ms)^( *)```yaml ([a-z-]+)\n(.*?)^ *```")
	for _, page := range append(top, pages...) {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		for _, m := range fence.FindAllStringSubmatchIndex(text, -1) {
			examples = append(examples, Example{
				Where: fmt.Sprintf("%s:%d", filepath.Base(page), 1+strings.Count(text[:m[0]], "\n")),
				Kind:  text[m[4]:m[5]],
				Text:  strings.ReplaceAll("\n"+text[m[6]:m[7]], "\n"+text[m[2]:m[3]], "\n")[1:],
			})
		}
	}
	if len(examples) == 0 {
		t.Fatal("the manual has no marked example")
	}
	return examples
}
