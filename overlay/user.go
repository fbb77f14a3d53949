package overlay

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/builder/layer"
)

// addDir adds a user's folder. Its files belong to root, and lose write access for
// group and others, which only says what umask they were checked out under.
func addDir(tree *layer.Tree, dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	return filepath.Walk(dir, func(source string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(dir, source)
		if err != nil {
			return err
		}
		f := layer.File{Path: name, Mode: unixMode(info.Mode()) &^ 0o022}
		switch info.Mode().Type() {
		case fs.ModeDir:
			if path.Base(name) == ".git" {
				return filepath.SkipDir
			}
			f.Dir = true
		case fs.ModeSymlink:
			if f.Link, err = os.Readlink(source); err != nil {
				return err
			}
		case 0:
			f.Source = source
		default:
			return fmt.Errorf("%s is not a file, folder or symbolic link", name)
		}
		return tree.Add(f)
	})
}

func unixMode(m fs.FileMode) int64 {
	mode := int64(m.Perm())
	if m.IsRegular() && m&fs.ModeSetuid != 0 {
		mode |= 0o4000
	}
	if m.IsRegular() && m&fs.ModeSetgid != 0 {
		mode |= 0o2000
	}
	return mode
}

// Private returns the paths of the user's files that not everyone may read. They
// may be secrets, or a checkout under a strict umask that networkd cannot open.
func Private(files []layer.File) (paths []string) {
	for _, f := range files {
		if f.Source != "" && f.Mode&0o004 == 0 {
			paths = append(paths, f.Path)
		}
	}
	return paths
}
