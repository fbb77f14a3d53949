package builder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

// Init writes a commented image.yaml and fleet.yaml into dir, and returns their
// paths. Unless forced, it writes neither if either exists.
func Init(dir string, force bool) ([]string, error) {
	paths := []string{filepath.Join(dir, spec.DefaultFile), filepath.Join(dir, "fleet.yaml")}
	for _, path := range paths {
		if err := errors.Join(outfile.RefuseExisting(path, force), outfile.Check(path)); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the folder %s: %w", dir, errors.Unwrap(err))
	}
	for i, content := range [][]byte{spec.Starter, fleet.Starter} {
		if err := outfile.WriteBytes(paths[i], content, 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
