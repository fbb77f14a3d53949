package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

const (
	// routerd's release holds 17 programs of 250 MB together.
	payloadPrograms = 17
	programSize     = 250_000_000 / payloadPrograms / tarBlock * tarBlock
	overlayFiles    = 1000
	tarBlock        = 512
)

// editOverlay gives the overlay's one file a content that it has never had.
func (b *bench) editOverlay() error {
	return writeFile(b.path("overlay", "etc", "motd"), time.Now().String()+"\n")
}

// writeOverlay writes files of about 4 kB, all different.
func writeOverlay(dir string, files int) error {
	for i := range files {
		line := fmt.Sprintf("setting %d of %d\n", i, files)
		if err := writeFile(fmt.Sprintf("%s/opt/site/%d/%d.conf", dir, i/100, i), strings.Repeat(line, 4000/len(line))); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// writePayload writes a release archive that compresses as routerd's does: each
// program is the stand-in, a block of its own so that no two files are the same,
// and machine code from the Go toolchain. A gzip file may be made of parts, so
// what the programs share is compressed only once.
func (b *bench) writePayload(path string, programs int) error {
	standIn, err := os.ReadFile(filepath.Join(b.standIn, "bin", "routerd"))
	if err != nil {
		return err
	}
	filler, err := readFiller(b.filler, programSize-len(standIn)-tarBlock)
	if err != nil {
		return err
	}
	head, tail := compress(standIn), compress(filler)
	return outfile.Write(path, 0o644, func(w io.Writer) error {
		for i := range programs {
			name := "./bin/routerd"
			if i > 0 {
				name += fmt.Sprint("-", i)
			}
			var header bytes.Buffer
			if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: programSize}); err != nil {
				return err
			}
			own := fmt.Appendf(nil, "%*d/%4d", tarBlock-5, i, programs)
			if _, err := w.Write(bytes.Join([][]byte{compress(header.Bytes()), head, compress(own), tail}, nil)); err != nil {
				return err
			}
		}
		_, err := w.Write(compress(make([]byte, 2*tarBlock)))
		return err
	})
}

func readFiller(dir string, size int) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read -filler: %w", err)
	}
	var filler []byte
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if filler = append(filler, data...); len(filler) >= size {
			return filler[:size], nil
		}
	}
	return nil, errors.New("cannot fill the payload: -filler holds too little")
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	// Writing to memory cannot fail.
	_, _ = z.Write(data)
	_ = z.Close()
	return out.Bytes()
}
