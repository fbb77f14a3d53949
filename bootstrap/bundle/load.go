package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// configAlias is read in place of ConfigName, and never written.
const configAlias = "router.yml"

// Load reads a folder laid out like a bundle, a lone router.yaml, or an archive.
func Load(path string) (*Bundle, error) {
	b, err := load(path)
	var problem diag.Problem
	if errors.As(err, &problem) {
		problem.File = path
		return nil, problem
	}
	return b, err
}

func load(path string) (*Bundle, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, cause(err))
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return LoadDir(os.DirFS(path))
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, cause(err))
	}
	return Read(data)
}

// LoadDir reads a folder laid out like a bundle. Other files in it are ignored.
func LoadDir(fsys fs.FS) (*Bundle, error) {
	exists := func(name string) bool {
		_, err := fs.Lstat(fsys, name)
		return !errors.Is(err, fs.ErrNotExist)
	}
	name, err := pickConfig(exists)
	if err != nil {
		return nil, err
	}
	b, err := LoadFS(fsys, name, SecretsDir)
	if err != nil || !exists(MetadataName) {
		return b, err
	}
	data, err := readFile(fsys, MetadataName, maxMetadataSize)
	if err != nil {
		return nil, err
	}
	if b.Metadata, err = parseMetadata(data); err != nil {
		return nil, err
	}
	return b, nil
}

// LoadFS reads the config at configPath with the secrets under secretsDir,
// which may be "" or absent.
func LoadFS(fsys fs.FS, configPath, secretsDir string) (*Bundle, error) {
	config, err := readFile(fsys, configPath, MaxConfigSize)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Config: config}
	if secretsDir != "" {
		if b.Secrets, err = readSecrets(fsys, secretsDir); err != nil {
			return nil, err
		}
	}
	return checked(b)
}

func pickConfig(exists func(name string) bool) (string, error) {
	switch usual, alias := exists(ConfigName), exists(configAlias); {
	case usual && alias:
		return "", withHint(invalid("it holds both %s and %s", ConfigName, configAlias), "remove one")
	case alias:
		return configAlias, nil
	case !usual:
		return "", withHint(invalid("it holds no %s", ConfigName), "put it at the top, beside secrets/")
	}
	return ConfigName, nil
}

func readSecrets(fsys fs.FS, dir string) ([]Secret, error) {
	switch info, err := fs.Lstat(fsys, dir); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, unreadable(dir, err)
	case !info.IsDir():
		return nil, invalid("%q is a link or a file, not a folder", dir)
	}
	var (
		secrets       []Secret
		entries, size int
	)
	err := fs.WalkDir(fsys, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return unreadable(name, err)
		}
		if entries++; entries > maxEntries {
			return tooManyEntries()
		}
		below := strings.TrimPrefix(name, dir+"/")
		switch {
		case entry.IsDir():
			return checkPath(below)
		case isLitter(below):
			return nil
		case entry.Type()&fs.ModeSymlink != 0:
			return notPlainFile(name, "a link")
		}
		data, err := readFile(fsys, name, maxKept)
		if size += len(data); size > maxKept {
			return tooMuchKept()
		}
		secrets = append(secrets, Secret{Name: below, Data: data})
		return err
	})
	return secrets, err
}

// readFile looks before it opens, because opening a FIFO waits for ever.
func readFile(fsys fs.FS, name string, limit int64) ([]byte, error) {
	switch info, err := fs.Stat(fsys, name); {
	case err != nil:
		return nil, unreadable(name, err)
	case !info.Mode().IsRegular():
		return nil, notPlainFile(name, "a folder, device or other special file")
	case info.Size() > limit:
		return nil, tooLarge(name, limit)
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	return data, nil
}

func unreadable(name string, err error) error {
	return diag.Errorf(CodeInvalid, "cannot read %q: %v", name, cause(err))
}

// cause drops the path from err, for a message that names the file itself.
func cause(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err
	}
	return err
}
