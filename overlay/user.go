package overlay

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/layer"
)

// addDir adds a user's folder. Its files belong to root.
func (a *assembler) addDir(dir string) error {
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
		f := layer.File{Path: name, Mode: a.userMode(filepath.ToSlash(name), info.Mode())}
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
		return a.tree.Add(f)
	})
}

func (o Options) userHas(name string) bool {
	return slices.ContainsFunc(o.Dirs, func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, path.Clean("/"+name)))
		return err == nil
	})
}

// userMode never lets group and others write, which only says what umask a file was checked out under.
func (o Options) userMode(name string, onHost fs.FileMode) int64 {
	mode := unixMode(onHost) &^ 0o022
	if o.FixedModes {
		if mode = 0o644; onHost.IsDir() || onHost&0o100 != 0 {
			mode = 0o755
		}
	}
	holds := func(private string) bool {
		return strings.HasPrefix("/"+name+"/", strings.TrimSuffix(path.Clean("/"+private), "/")+"/")
	}
	if slices.ContainsFunc(o.PrivatePaths, holds) {
		mode &^= 0o077
	}
	return mode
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
