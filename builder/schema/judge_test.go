//go:build system

package schema

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

// judge returns what Python's jsonschema has against a document.
func judge(t *testing.T, kind, text string) string {
	t.Helper()
	s, err := For(kind)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Python(t, "jsonschema", "yaml"), "testdata/judge.py", string(encoded))
	cmd.Stdin = strings.NewReader(text)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestAnotherValidatorAgrees(t *testing.T) {
	starters := []testenv.Example{{Where: "starter", Kind: "image", Text: string(spec.Starter)}, {Where: "starter", Kind: "fleet", Text: string(fleet.Starter)}}
	for _, example := range append(testenv.Examples(t), starters...) {
		if _, err := For(example.Kind); err == nil {
			if complaints := judge(t, example.Kind, example.Text); complaints != "" {
				t.Errorf("%s: %s", example.Where, complaints)
			}
		}
	}
	for kind, text := range map[string]string{"image": "packages: {misspelt: []}", "fleet": "nodes: [{misspelt: a}]", "user-data": "users: [default, {misspelt: a}]"} {
		if complaints := judge(t, kind, text); !strings.Contains(complaints, "misspelt") {
			t.Errorf("the %s schema lets a misspelt key pass: %q", kind, complaints)
		}
	}
}
