package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// has compares with the folder, not with the manifest, so that a file which was lost or edited comes back.
func (r *run) has(f file) bool {
	return hasOutput(filepath.Join(r.Output, f.path), len(f.data), f.mode, func(data []byte) bool { return bytes.Equal(data, f.data) })
}

func (r *run) update(f file) error {
	if r.has(f) {
		return nil
	}
	return r.put(f)
}

func (r *run) put(f file) error {
	if r.DryRun {
		return nil
	}
	target := filepath.Join(r.Output, f.path)
	if path.Base(f.path) == order.FileName {
		fleetdir.AwaitNewStamp(target)
	}
	err := outfile.WriteBytes(target, f.data, f.mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err := r.makeFolder(path.Dir(f.path)); err != nil {
			return fmt.Errorf("cannot write %s: %w", target, err)
		}
		err = outfile.WriteBytes(target, f.data, f.mode)
	}
	return err
}

// putNew is put for a folder that this run has made, where nothing can be in the way.
func (r *run) putNew(f file) error {
	if err := atomicfile.WriteSparse(filepath.Join(r.Output, f.path), f.data, f.mode); err != nil {
		return fmt.Errorf("cannot %w", err)
	}
	return nil
}

// startFolders returns those of a node's folders that it had to make. A failure shows when a file is written.
func (r *run) startFolders(hostname string, files []file) (made []string) {
	if r.DryRun {
		return nil
	}
	if os.Mkdir(filepath.Join(r.Output, hostname), 0o755) == nil {
		made = append(made, hostname)
	}
	published := path.Join(fleetdir.WWW, hostname)
	if slices.ContainsFunc(files, func(f file) bool { return path.Dir(f.path) == published }) && mkdirPublic(filepath.Join(r.Output, published)) == nil {
		made = append(made, published)
	}
	return made
}

func (r *run) makeFolder(name string) error {
	target := filepath.Join(r.Output, name)
	if name != fleetdir.WWW && path.Dir(name) != fleetdir.WWW {
		return os.MkdirAll(target, 0o755)
	}
	if err := r.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := mkdirPublic(target); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// mkdirPublic opens a new folder of www/ to the web server whatever the umask, as its files are.
func mkdirPublic(target string) error {
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil || info.Mode().Perm() == 0o755 {
		return err
	}
	return os.Chmod(target, 0o755|info.Mode()&fs.ModeSetgid)
}
