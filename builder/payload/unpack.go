package payload

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/klauspost/compress/gzip"

	"github.com/routerd-iso/routerd-iso/builder/layer"
)

const (
	maxUnpacked = 8 << 30
	maxEntries  = 100_000
)

// unpack adds the archive's files to tree, each while the next is being
// decompressed. Until then it stores them in workDir under names of its own, so that
// no name or link in the archive is ever followed on the host.
func unpack(ctx context.Context, archive, workDir string, tree *layer.Tree) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	files := make(chan layer.File, 4)
	var readErr, addErr error
	go func() {
		defer close(files)
		u := unpacker{dir: workDir, files: files}
		readErr = u.read(ctx, archive)
	}()
	for f := range files {
		if addErr != nil {
			continue
		}
		if addErr = tree.Add(f); addErr != nil {
			cancel()
		} else if f.Source != "" {
			// Removed this soon, it is never written to the disk.
			_ = os.Remove(f.Source)
		}
	}
	return cmp.Or(addErr, readErr)
}

type unpacker struct {
	dir     string
	files   chan<- layer.File
	entries int
	size    int64
}

func (u *unpacker) read(ctx context.Context, archive string) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(f, 256<<10))
	if err != nil {
		return errors.New("it is not a .tar.gz archive")
	}
	for tr := tar.NewReader(unzipped); ctx.Err() == nil; {
		hdr, err := tr.Next()
		if errors.Is(err, io.EOF) {
			// gzip's checksum comes after the tar's end.
			_, err = io.Copy(io.Discard, io.LimitReader(unzipped, 16<<20))
			return damaged(err)
		} else if err != nil {
			return damaged(err)
		}
		if err := u.add(hdr, tr); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func damaged(err error) error {
	var local *fs.PathError
	if err == nil || errors.As(err, &local) {
		return err
	}
	return fmt.Errorf("the archive is damaged (%w); download it again", err)
}

func (u *unpacker) add(hdr *tar.Header, content io.Reader) (err error) {
	name := path.Clean(hdr.Name)
	u.entries++
	u.size += min(hdr.Size, maxUnpacked+1)
	switch {
	case u.entries > maxEntries:
		return fmt.Errorf("it has more than %d entries", maxEntries)
	case u.size > maxUnpacked:
		return fmt.Errorf("it unpacks to more than %d GiB", maxUnpacked>>30)
	case !fs.ValidPath(name):
		return fmt.Errorf("its entry %q leads outside the archive", hdr.Name)
	case hdr.Typeflag == tar.TypeDir || place(name) == "":
		return nil
	}
	f := layer.File{Path: place(name), Mode: mode(name, hdr.FileInfo().Mode())}
	switch hdr.Typeflag {
	case tar.TypeReg:
		f.Source, err = u.store(content)
	case tar.TypeLink:
		if f.SameAs = place(path.Clean(hdr.Linkname)); f.SameAs == "" {
			err = fmt.Errorf("its entry %s is a hard link to a file that is not installed", name)
		}
	case tar.TypeSymlink:
		f.Link = hdr.Linkname
	default:
		err = fmt.Errorf("its entry %s is not a file", name)
	}
	if err != nil {
		return err
	}
	u.files <- f
	return nil
}

func (u *unpacker) store(content io.Reader) (string, error) {
	f, err := os.CreateTemp(u.dir, "")
	if err != nil {
		return "", err
	}
	defer f.Close()
	if _, err := io.Copy(f, content); err != nil {
		return "", damaged(err)
	}
	return f.Name(), f.Close()
}
