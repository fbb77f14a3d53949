package state

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

// writer makes every change of this package, one step at a time.
type writer struct{ atomicfile.Steps }

// writeFiles adds files to dir, in modes 0600 and 0700.
func (w writer) writeFiles(dir string, files []File) error {
	for _, file := range files {
		if !fs.ValidPath(file.Name) {
			return fmt.Errorf("the name %q leaves its folder", file.Name)
		}
		path := filepath.Join(dir, file.Name)
		if err := w.MkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := w.Write(path, file.Data); err != nil {
			return err
		}
	}
	return nil
}
