package deb

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// Filter chooses what stays in a repacked package. Names have no leading "./".
type Filter struct {
	// Keep is asked about every entry.
	Keep func(name string, typeflag byte) bool
	// Dropped, if set, may read each regular file that Keep turned down.
	Dropped func(name string, content io.Reader) error
}

// Repack writes the package at src to dst, uncompressed and filtered, and returns
// its control stanza.
//
// dpkg installs one package at a time, and would spend most of that time
// decompressing; here that work can run on every core. Unlike dpkg's own
// path-exclude, filtering beforehand also leaves the package database listing
// exactly the files that are there.
func Repack(ctx context.Context, src, dst string, filter Filter) (Stanza, error) {
	var control bytes.Buffer
	var stanza Stanza
	err := proc.Read(proc.Command(ctx, "dpkg-deb", "--ctrl-tarfile", src), func(r io.Reader) (err error) {
		stanza, err = filterControl(&control, r, filter)
		return err
	})
	if err != nil {
		return "", err
	}
	return stanza, write(dst, control.Bytes(), func(w io.Writer) error {
		return proc.Read(proc.Command(ctx, "dpkg-deb", "--fsys-tarfile", src), func(r io.Reader) error {
			return filterData(w, bufio.NewReaderSize(r, 64<<10), filter)
		})
	})
}

// WriteEmpty writes a package that holds no files.
func WriteEmpty(dst string, control Stanza) error {
	var buf bytes.Buffer
	tw := tar.NewWriter(&buf)
	if err := writeEntry(tw, &tar.Header{Name: "./control", Mode: 0o644}, []byte(control)); err != nil {
		return err
	}
	if err := tw.Close(); err != nil {
		return err
	}
	return write(dst, buf.Bytes(), func(w io.Writer) error { return tar.NewWriter(w).Close() })
}

func filterControl(w io.Writer, r io.Reader, filter Filter) (Stanza, error) {
	var stanza Stanza
	tr, tw := tar.NewReader(r), tar.NewWriter(w)
	for {
		hdr, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return stanza, tw.Close()
		} else if err != nil {
			return "", err
		}
		data, err := io.ReadAll(tr)
		if err != nil {
			return "", err
		}
		switch path.Clean(hdr.Name) {
		case "control":
			stanza = Stanza(strings.TrimRight(string(data), "\n") + "\n")
		case "md5sums":
			data = filterSums(data, filter)
		}
		if err := writeEntry(tw, hdr, data); err != nil {
			return "", err
		}
	}
}

func filterSums(sums []byte, filter Filter) []byte {
	var kept []byte
	for line := range bytes.Lines(sums) {
		_, name, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), "  ")
		if filter.Keep(path.Clean(name), tar.TypeReg) {
			kept = append(kept, line...)
		}
	}
	return kept
}

func filterData(w io.Writer, r io.Reader, filter Filter) error {
	tr, tw := tar.NewReader(r), tar.NewWriter(w)
	buf := make([]byte, 64<<10)
	for {
		hdr, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return tw.Close()
		} else if err != nil {
			return err
		}
		name := path.Clean(hdr.Name)
		switch {
		case hdr.Typeflag == tar.TypeLink && !filter.Keep(path.Clean(hdr.Linkname), tar.TypeReg):
			// A hard link cannot outlive the entry that holds its content.
		case filter.Keep(name, hdr.Typeflag):
			hdr.Format = tar.FormatGNU // dpkg cannot read PAX
			if err = tw.WriteHeader(hdr); err == nil {
				_, err = io.CopyBuffer(tw, tr, buf)
			}
		case hdr.Typeflag == tar.TypeReg && filter.Dropped != nil:
			err = filter.Dropped(name, tr)
		}
		if err != nil {
			return err
		}
	}
}

func writeEntry(tw *tar.Writer, hdr *tar.Header, data []byte) error {
	hdr.Size, hdr.Format = int64(len(data)), tar.FormatGNU
	if err := tw.WriteHeader(hdr); err != nil {
		return err
	}
	_, err := tw.Write(data)
	return err
}

// write makes the ar archive. A tar's length is even, so no member needs padding.
func write(dst string, control []byte, data func(io.Writer) error) error {
	f, err := os.Create(dst)
	if err != nil {
		return err
	}
	defer f.Close()
	head := "!<arch>\n" + arHeader("debian-binary", 4) + "2.0\n" + arHeader("control.tar", int64(len(control))) + string(control)
	placeholder := arHeader("data.tar", 0)
	w := bufio.NewWriterSize(f, 256<<10)
	if _, err := w.WriteString(head + placeholder); err != nil {
		return err
	}
	if err := data(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	end, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if _, err := f.WriteAt([]byte(arHeader("data.tar", end-int64(len(head)+len(placeholder)))), int64(len(head))); err != nil {
		return err
	}
	return f.Close()
}

func arHeader(name string, size int64) string {
	return fmt.Sprintf("%-16s%-12d%-6d%-6d%-8s%-10d`\n", name, 0, 0, 0, "100644", size)
}
