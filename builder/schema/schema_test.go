package schema

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// eachKey calls visit with each key of a schema, and a document that holds it.
func eachKey(s *jsonschema.Schema, before, after string, visit func(key, document string)) {
	if s.Items != nil {
		eachKey(s.Items, before+"[", "]"+after, visit)
	}
	if s.Properties != nil {
		for key, property := range s.Properties.FromOldest() {
			visit(key, before+"{"+key+": ~}"+after)
			eachKey(property, before+"{"+key+": ", "}"+after, visit)
		}
	}
}

func TestUserDataSchemaHasTheReadersKeys(t *testing.T) {
	s, err := For("user-data")
	if err != nil {
		t.Fatal(err)
	}
	// Old spellings are read but not offered.
	keys := []string{"apt", "apt_update", "apt_upgrade", "merge_type"}
	eachKey(s, "", "", func(key, document string) {
		keys = append(keys, key)
		if _, problems := userdata.Parse("f", []byte("#cloud-config\n"+document), userdata.Options{}); problems.Has("unknown_key") {
			t.Errorf("the reader does not know %s", document)
		}
	})
	found := 0
	files, _ := filepath.Glob(testenv.Path(t, "bootstrap", "userdata", "*.go"))
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile(`"(\w+)": +(?:r\.|func\(f field|ignore|pointer\()`).FindAllSubmatch(source, -1) {
			if found++; !slices.Contains(keys, string(m[1])) {
				t.Errorf("the schema lacks %s, which %s reads", m[1], filepath.Base(file))
			}
		}
	}
	if found < 50 {
		t.Errorf("found only %d of the reader's keys", found)
	}
}
