// Package schema describes the files that people write as JSON Schema, so that
// editors can complete and check them.
package schema

import (
	"fmt"

	"github.com/invopop/jsonschema"

	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

// Kinds returns the names that For takes.
func Kinds() []string { return []string{"image", "fleet", "user-data"} }

// For returns the schema of one kind of file, ready to be marshalled.
func For(kind string) (*jsonschema.Schema, error) {
	model, known := map[string]any{"image": spec.Spec{}, "fleet": fleet.Spec{}, "user-data": cloudConfig{}}[kind]
	if !known {
		return nil, fmt.Errorf("there is no schema for %q: use image, fleet or user-data", kind)
	}
	r := jsonschema.Reflector{FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, Anonymous: true, DoNotReference: true}
	s := r.Reflect(model)
	s.Title = "routerd-iso " + kind
	allowNumbersAsText(s)
	return s, nil
}

// allowNumbersAsText follows the readers, which take a value's source text: a
// hostname of 1234 is a number only to YAML.
func allowNumbersAsText(s *jsonschema.Schema) {
	if s.Type == "string" && s.Enum == nil {
		s.Type, s.AnyOf = "", []*jsonschema.Schema{{Type: "string"}, {Type: "number"}}
	}
	if s.Items != nil {
		allowNumbersAsText(s.Items)
	}
	if values := s.AdditionalProperties; values != nil && values.Type == "string" {
		values.Type, values.AnyOf = "", []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}
	}
	if s.Properties != nil {
		for property := range s.Properties.ValuesFromOldest() {
			allowNumbersAsText(property)
		}
	}
}
