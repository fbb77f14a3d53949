package layer

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"os"
)

// Merge writes one tar that holds what a node sees when the tars at paths are
// stacked, the lowest first.
func Merge(ctx context.Context, w io.Writer, paths []string) error {
	winner := map[string]int{}
	for i, path := range paths {
		err := eachEntry(ctx, path, func(hdr *tar.Header, _ io.Reader) error {
			// A folder must come before its content, and upper layers repeat its mode.
			if _, seen := winner[hdr.Name]; !seen || hdr.Typeflag != tar.TypeDir {
				winner[hdr.Name] = i
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	tw := tar.NewWriter(buffered)
	for i, path := range paths {
		err := eachEntry(ctx, path, func(hdr *tar.Header, content io.Reader) error {
			switch {
			case winner[hdr.Name] != i:
				return nil
			case hdr.Typeflag == tar.TypeLink && winner[hdr.Linkname] != i:
				return copyAs(ctx, tw, path, hdr.Linkname, hdr.Name)
			}
			return copyEntry(tw, hdr, content)
		})
		if err != nil {
			return err
		}
	}
	if err := tw.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// copyAs keeps the content of a hard link whose first name an upper layer took.
func copyAs(ctx context.Context, tw *tar.Writer, path, from, to string) error {
	return eachEntry(ctx, path, func(hdr *tar.Header, content io.Reader) error {
		if hdr.Name != from {
			return nil
		}
		hdr.Name = to
		return copyEntry(tw, hdr, content)
	})
}

func copyEntry(tw *tar.Writer, hdr *tar.Header, content io.Reader) error {
	if hdr.Typeflag == tar.TypeDir {
		hdr.Name += "/"
	}
	hdr.Format = tar.FormatPAX
	if err := tw.WriteHeader(hdr); err != nil {
		return err
	}
	_, err := io.Copy(tw, content)
	return err
}

func eachEntry(ctx context.Context, path string, visit func(*tar.Header, io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for tr := tar.NewReader(f); ctx.Err() == nil; {
		hdr, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(hdr, tr); err != nil {
			return err
		}
	}
	return ctx.Err()
}
