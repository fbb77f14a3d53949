//go:build system

package userdata

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

type randomParts struct{ *rand.Rand }

func (r randomParts) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r randomParts) value(depth int) string {
	var items []string
	switch kind := r.IntN(4); {
	case depth == 0 || kind == 0:
		return r.pick("x", "z", "1", "~", "true")
	case kind == 1:
		for range r.IntN(3) {
			items = append(items, r.value(depth-1))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	for _, key := range []string{"a", "b"}[:1+r.IntN(2)] {
		items = append(items, key+": "+r.value(depth-1))
	}
	return "{" + strings.Join(items, ", ") + "}"
}

func (r randomParts) rules() string {
	return "dict(" + r.pick("", "", "replace", "no_replace") + r.pick("", ",recurse_list", ",recurse_array") + r.pick("", ",recurse_str") + r.pick("", ",allow_delete") + ")" +
		r.pick("", "+list("+r.pick("", "append", "prepend", "no_replace", "replace")+r.pick("", ",recurse_dict")+r.pick("", ",recurse_list")+r.pick("", ",recurse_str")+")") +
		r.pick("", "+str()", "+str(append)")
}

func (r randomParts) part() string {
	return r.pick("", "X-Merge-Type: "+r.rules()+"\n") + "|" + header + "k: " + r.value(3) + r.pick("", "\nmerge_how: "+r.rules())
}

// TestMergingAgreesWithCloudInit compares the two on random parts and rules.
func TestMergingAgreesWithCloudInit(t *testing.T) {
	r := randomParts{rand.New(rand.NewPCG(1, 2))}
	questions := make([]struct{ UserData string }, 1500)
	for i := range questions {
		questions[i].UserData = terraform(r.part(), r.part())
	}
	var answers []struct{ Config json.RawMessage }
	testenv.CloudInit(t, questions, &answers)
	for i, question := range questions {
		doc, problems := parse(question.UserData, Node)
		if strings.Contains(problems.Error(), "merge text into a list") {
			// The one difference: cloud-init would add each character as an item.
			continue
		}
		var got any
		if err := doc.merged.Decode(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(plainValue(t, string(answers[i].Config)), got); diff != "" {
			t.Errorf("%s\n%s", question.UserData, diff)
		}
	}
}
