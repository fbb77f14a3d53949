package userdata

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// mergeBodies feeds documents straight to the merge, and returns plain values.
func mergeBodies(t *testing.T, bodies ...string) (merged any, problems diag.List) {
	t.Helper()
	var parts []part
	for _, body := range bodies {
		parts = append(parts, part{mediaType: typeCloudConfig, body: []byte(body)})
	}
	r := reader{origin: origins{}}
	if problems := r.origin.parse(parts); problems.HasErrors() {
		t.Fatal(problems)
	}
	if err := r.mergeParts(parts).Decode(&merged); err != nil {
		t.Fatal(err)
	}
	return merged, r.problems
}

func plainValue(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestCloudInitsMergeVectors(t *testing.T) {
	dir := testenv.OutsideData(t, "merge-vectors")
	read := func(pattern string, n int) (texts []string) {
		paths, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf(pattern, n)))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, string(data))
		}
		return texts
	}
	for n := 1; n <= 12; n++ {
		got, problems := mergeBodies(t, read("source%d-*.yaml", n)...)
		if diff := cmp.Diff(plainValue(t, read("expected%d.yaml", n)[0]), got); diff != "" || problems.HasErrors() {
			t.Errorf("case %d: %s%v", n, diff, problems)
		}
	}
}

func TestMergeRules(t *testing.T) {
	for _, c := range []struct{ earlier, later, how, want, warning string }{
		{"[1]", "[2]", "~", "[2]", "merge_replaced"},
		{"[1]", "[2]", seedMergeType, "[1, 2]", ""},
		{"x", "z", seedMergeType, "x", "merge_ignored"},
		{"x", "x", seedMergeType, "x", ""},
		{"{a: 1, b: [1]}", "{a: ~, b: [2], c: 3}", seedMergeType, "{a: 1, b: [1, 2], c: 3}", ""},
		{"~", "[2]", seedMergeType, "~", "merge_ignored"},
		{"x", "[2]", seedMergeType, "[2]", ""},
		{"{a: 1}", "[2]", seedMergeType, "{a: 1}", "merge_ignored"},
		{"[1]", "{a: 1}", seedMergeType, "[1, a]", ""},
		{"[1]", "[2]", "dict(replace)+list(append)", "[2]", ""},
		{"[1]", "[2, 3]", "dict(recurse_list)+list()", "[2]", "merge_ignored"},
		{"[1]", "[2]", "' Dict(Recurse-Array, odd) + LIST(prepend)'", "[2, 1]", ""},
		{"[1]", "[2]", "[{name: list, settings: [append]}, [dict, recurse_list]]", "[1, 2]", ""},
		{"x", "z", "dict(recurse_str)+str(append)", "xz", ""},
		{"{a: 1, b: 2}", "{a: ~}", "dict(allow_delete)", "{b: 2}", ""},
	} {
		got, problems := mergeBodies(t, "k: "+c.earlier, "k: "+c.later+"\nmerge_how: "+c.how)
		if diff := cmp.Diff(plainValue(t, "k: "+c.want), got); diff != "" || !strings.HasSuffix(brief(problems), c.warning) || (c.warning == "") != (problems == nil) {
			t.Errorf("%+v: %s%v", c, diff, problems)
		}
	}
}

func TestRulesThatWouldDropAPartAreRefused(t *testing.T) {
	if _, problems := parse(header+"merge_how: list(append)\n", Seed); brief(problems) != "2:12 invalid_merge_rule" {
		t.Error(problems)
	}
}

func TestMergeRulesDoNotCarryForward(t *testing.T) {
	rules := "X-Merge-Type: " + seedMergeType + "\n|"
	doc, problems := parse(terraform(rules+header+"runcmd: [a]", header+"runcmd: [b]"), Node)
	if !cmp.Equal(doc.Config.RunCmd, []Command{{Shell: "b"}}) || !problems.Has("merge_replaced") || !strings.Contains(problems.Error(), `"runcmd"`) {
		t.Errorf("got %v, %v", doc.Config.RunCmd, problems)
	}
	if doc := clean(t, terraform(header+"runcmd: [a]", rules+header+"runcmd: [b]"), Node); len(doc.Config.RunCmd) != 2 {
		t.Errorf("with rules on the second part: %v", doc.Config.RunCmd)
	}
}
