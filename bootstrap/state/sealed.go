package state

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

// sumsFile seals a folder. ext4 has no checksums for data, and a node must not
// start on a config or key that rotted.
const sumsFile = "SHA256SUMS"

// The limits on one folder leave room for the largest bundle.
const (
	maxFolderSize    = 80 << 20
	maxFolderEntries = 200_000
)

var (
	errTooLarge = errors.New("it is too large")
	errSpecial  = errors.New("it is or holds something other than a plain file")
)

// sums returns the digests of files in the format of sha256sum.
func sums(files []File) []byte {
	var text []byte
	for _, file := range sorted(files) {
		text = fmt.Appendf(text, "%s  %s\n", bundle.Digest(file.Data), file.Name)
	}
	return text
}

func sorted(files []File) []File {
	return slices.SortedFunc(slices.Values(files), func(a, b File) int { return strings.Compare(a.Name, b.Name) })
}

// readSealed returns the files of a folder, without its seal, and whether it
// had one. Removing the seal is how an operator vouches for an edit.
func readSealed(fsys fs.FS, dir string) (files []File, sealed bool, err error) {
	files, err = readTree(fsys, dir)
	if err != nil {
		return nil, false, err
	}
	i := slices.IndexFunc(files, func(f File) bool { return f.Name == sumsFile })
	if i < 0 {
		return files, false, nil
	}
	seal := files[i].Data
	if files = slices.Delete(files, i, i+1); !bytes.Equal(seal, sums(files)) {
		return nil, false, errors.New("its files do not match its " + sumsFile)
	}
	return files, true, nil
}

func readTree(fsys fs.FS, dir string) ([]File, error) {
	var (
		files         []File
		entries, size int
	)
	err := fs.WalkDir(fsys, dir, func(name string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxFolderEntries {
			return errTooLarge
		}
		if err != nil || entry.IsDir() {
			return err
		}
		if name == dir {
			return errGarbled
		}
		data, err := readFile(fsys, name)
		if size += len(data); size > maxFolderSize {
			return errTooLarge
		}
		files = append(files, File{Name: strings.TrimPrefix(name, dir+"/"), Data: data})
		return err
	})
	return sorted(files), err
}

func readFile(fsys fs.FS, name string) ([]byte, error) {
	switch info, err := fs.Lstat(fsys, name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errSpecial
	case info.Size() > maxFolderSize:
		return nil, errTooLarge
	}
	return fs.ReadFile(fsys, name)
}
