package state

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// installedList names the secrets that the last Install wrote.
const installedList = ".installed-secrets"

// Install puts a config and its secrets in dir, both or neither. They replace
// those of the last Install. Everything else in dir stays, such as a secret that
// came with the image or from write_files.
//
// It builds a new folder and exchanges it with dir, so whatever holds dir open
// must be restarted.
func Install(dir string, b *bundle.Bundle) error { return writer{}.install(dir, b) }

func (w writer) install(dir string, b *bundle.Bundle) error {
	if err := b.Check(); err != nil {
		return err
	}
	target := filepath.Clean(dir)
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		target = resolved
	}
	err := w.resume(target)
	if err == nil {
		err = w.Do("mkdir", target, func() error { return os.MkdirAll(target, 0o755) })
	}
	if err == nil {
		err = w.Replace(target, func(staging string) error { return w.stage(staging, target, b) }, w.swapLayered)
	}
	if err != nil {
		return diag.Errorf(CodeInstallFailed, "cannot install the config in %s: %v", dir, cause(err))
	}
	return nil
}

func (w writer) stage(staging, dir string, b *bundle.Bundle) error {
	files := bundleFiles(b)
	var names []byte
	for _, secret := range files[1:] {
		names = append(names, secret.Name+"\n"...)
	}
	if names != nil {
		files = append(files, File{Name: installedList, Data: names})
	}
	if err := w.writeFiles(staging, files); err != nil {
		return err
	}
	if err := w.MkdirAll(filepath.Join(staging, bundle.SecretsDir)); err != nil {
		return err
	}
	return w.carryOver(staging, dir)
}

// carryOver links into staging whatever in dir is not from an earlier Install
// and is not being replaced.
func (w writer) carryOver(staging, dir string) error {
	ours, err := installed(dir)
	if err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		from, to := filepath.Join(dir, name), filepath.Join(staging, name)
		existing, err := os.Lstat(to)
		taken := !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
		switch {
		case taken && err != nil:
			return err
		case name == ".":
			return w.copyDir(from, to)
		case entry.IsDir() && taken && !existing.IsDir():
			return fs.SkipDir
		case taken, ours[name]:
			return nil
		}
		if err := w.MkdirAll(filepath.Dir(to)); err != nil {
			return err
		}
		if entry.IsDir() {
			return w.copyDir(from, to)
		}
		return w.Do("link", to, func() error { return os.Link(from, to) })
	})
}

// installed returns the files and folders that the last Install made in dir.
func installed(dir string) (map[string]bool, error) {
	list, err := os.ReadFile(filepath.Join(dir, installedList))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string]bool{installedList: true}
	for name := range strings.SplitSeq(string(list), "\n") {
		for ; fs.ValidPath(name) && name != "."; name = path.Dir(name) {
			names[name] = true
		}
	}
	return names, nil
}

// copyDir makes the folder to, with the owner and mode of from.
func (w writer) copyDir(from, to string) error {
	return w.Do("mkdir", to, func() error {
		return errors.Join(os.MkdirAll(to, 0o700), platform.CopyAccess(from, to))
	})
}

// swapLayered is exchange for a folder that may come from a lower layer of
// overlayfs, which can remove such a folder and cannot move it. That is so only
// until the first Install, so no installed config is ever taken apart; one that
// came with the image goes first, and is never seen without its secrets.
func (w writer) swapLayered(staging, dir string) error {
	err := w.Exchange(staging, dir)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	if err := w.Rename(staging, successor(dir)); err != nil {
		return err
	}
	return w.resume(dir)
}

// successor names a whole folder that is about to take the place of dir.
func successor(dir string) string {
	return filepath.Join(filepath.Dir(dir), ".next-"+filepath.Base(dir))
}

// resume replaces dir by its successor, if it has one. It can be repeated after
// a failure, so what was carried over from dir is not lost with it.
func (w writer) resume(dir string) error {
	if _, err := os.Lstat(successor(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range []string{filepath.Join(dir, bundle.ConfigName), dir} {
		if err := w.Remove(name); err != nil {
			return err
		}
	}
	return w.Rename(successor(dir), dir)
}
