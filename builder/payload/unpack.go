package payload

import (
	"archive/tar"
	"bufio"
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

// unpack stores the archive's files in workDir under names of its own, so that
// no name or link in the archive is ever followed on the host.
func unpack(ctx context.Context, archive, workDir string) (*layer.Tree, error) {
	f, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(f, 256<<10))
	if err != nil {
		return nil, errors.New("it is not a .tar.gz archive")
	}
	u := unpacker{dir: workDir, tree: layer.NewTree(nil), sources: map[string]string{}}
	for tr := tar.NewReader(unzipped); ctx.Err() == nil; {
		hdr, err := tr.Next()
		if errors.Is(err, io.EOF) {
			// gzip's checksum comes after the tar's end.
			_, err = io.Copy(io.Discard, io.LimitReader(unzipped, 16<<20))
			return u.tree, damaged(err)
		} else if err != nil {
			return nil, damaged(err)
		}
		if err := u.add(hdr, tr); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func damaged(err error) error {
	var local *fs.PathError
	if err == nil || errors.As(err, &local) {
		return err
	}
	return fmt.Errorf("the archive is damaged (%w); download it again", err)
}

type unpacker struct {
	dir     string
	tree    *layer.Tree
	sources map[string]string
	entries int
	size    int64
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
		if f.Source = u.sources[path.Clean(hdr.Linkname)]; f.Source == "" {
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
	u.sources[name] = f.Source
	return u.tree.Add(f)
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
