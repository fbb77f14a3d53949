package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/routerd-iso/routerd-iso/internal/mkfs"
)

// ReadFiles reads into memory the files of fsys that are, or are below, one of
// the roots; with no roots, all of them. It refuses links and devices below a root.
func ReadFiles(fsys fs.FS, roots ...string) (Files, error) {
	if len(roots) == 0 {
		roots = []string{"."}
	}
	files, room := Files{}, int64(mkfs.MaxSize)
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case entry == nil && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return fmt.Errorf("%q is a link or device; replace it with a copy of the file", name)
		case len(files) == mkfs.MaxFiles:
			return fmt.Errorf("it has more than %d files", mkfs.MaxFiles)
		}
		files[name], err = readFile(fsys, name, room)
		room -= int64(len(files[name]))
		return err
	}
	for _, root := range roots {
		if err := fs.WalkDir(fsys, root, visit); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func readFile(fsys fs.FS, name string, room int64) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > room {
		return nil, fmt.Errorf("with %q it has more than %d MiB", name, mkfs.MaxSize>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
