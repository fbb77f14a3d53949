package medium

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
)

// ownDirs are the medium's folders. A stick may hold more.
var ownDirs = []string{imageinfo.MediumDir, path.Dir(Kernel), EFIDir}

// ISOSize returns how much of a device or file is the ISO that it starts with.
func ISOSize(f *os.File) (int64, error) {
	volume, err := ReadVolume(f)
	if err != nil {
		return 0, err
	}
	// A partition's descriptor counts the partitions after it too.
	size, err := f.Seek(0, io.SeekEnd)
	return min(size, volume.Size), err
}

// FilesSize returns the size of a medium's files.
func FilesSize(files fs.FS) (size int64, err error) {
	err = eachFile(files, func(_ string, info fs.FileInfo) error { size += info.Size(); return nil })
	return size, err
}

// CopyFiles copies a medium's files into a folder.
func CopyFiles(dir string, files fs.FS) error {
	return eachFile(files, func(name string, _ fs.FileInfo) error {
		in, err := files.Open(name)
		if err != nil {
			return err
		}
		defer in.Close()
		mode := fs.FileMode(0o444)
		if name == imageinfo.MediumSlot {
			mode = 0o400 // It may hold a node's secrets.
		}
		if err := os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755); err != nil {
			return err
		}
		out, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, in)
		return cmp.Or(err, out.Close())
	})
}

func eachFile(files fs.FS, visit func(name string, info fs.FileInfo) error) error {
	for _, dir := range ownDirs {
		err := fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			return visit(name, info)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
