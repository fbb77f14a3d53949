package validate_test

import (
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/validate"
)

func FuzzAnyFile(f *testing.F) {
	for _, text := range []string{"#cloud-config\npassword: x\n", "version: 2\nethernets: {a: {dhcp4: true}}\n", "hostname,vmid\na,101\n", `{"format":1,"node":"a"}`, "kind: Router\nspec: ${a}\n"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		result := validate.Data("/nonexistent/f", data, validate.Options{})
		if result.Valid == result.Problems.HasErrors() || result.Valid && result.Kind == validate.Unknown {
			t.Errorf("a file of the kind %s is valid=%v, with %v", result.Kind, result.Valid, result.Problems)
		}
	})
}
