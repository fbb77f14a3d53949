package template_test

import (
	"testing"

	"gopkg.in/yaml.v3"
)

func FuzzTemplate(f *testing.F) {
	f.Add("a: &x [${v}, '$${v}', {b: \"<${v}>\"}]\n${v}: *x\nc: |\n  ${v}\n")
	f.Add("peers:\n  - $each: spoke\n    name: ${each.name}\n")
	f.Fuzz(func(t *testing.T, text string) {
		config, problems := fill(text, node{"v": "1: x"})
		if (config == nil) != problems.HasErrors() {
			t.Fatalf("the config is %v, with the problems %v", config, problems)
		}
		if config != nil && yaml.Unmarshal(config.Text, new(yaml.Node)) != nil {
			t.Errorf("this is not YAML:\n%s", config.Text)
		}
	})
}
