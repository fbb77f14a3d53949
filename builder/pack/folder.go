package pack

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

// Parts are the names in a folder that go into a bundle.
var Parts = []string{bundle.ConfigName, "router.yml", bundle.SecretsDir, bundle.MetadataName}

// Omission is a file that the operator may think goes with a config, and does not.
type Omission struct{ Path, Hint string }

// LeftOut lists what a folder holds besides the parts that are taken and hidden
// files; or, for a lone router.yaml, the secrets/ beside it.
func LeftOut(source string, taken []string) (omissions []Omission) {
	if source == "-" {
		return nil
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		beside := filepath.Join(filepath.Dir(source), bundle.SecretsDir)
		if _, err := os.Stat(beside); err != nil {
			return nil
		}
		return []Omission{{beside, "name the folder, not the file, to include it"}}
	}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(taken, name) && !strings.HasPrefix(name, ".") {
			omissions = append(omissions, Omission{filepath.Join(source, name), "only these are taken: " + strings.Join(taken, ", ")})
		}
	}
	return omissions
}

// ConfigPath is what problems call the router.yaml of a source.
func ConfigPath(source string) string {
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		return filepath.Join(source, bundle.ConfigName)
	}
	return source
}
