package builder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/buildinfo"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/internal/fanout"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/sbom"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/delta"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// outputs holds finished files back until commit.
type outputs struct {
	stdout io.Writer
	key    *sign.Key

	files []*outfile.File
	// stale are signatures of the images that commit replaces.
	stale []string
}

// add writes one image and the files that go beside it.
func (o *outputs) add(path string, format image.Format, m manifest.Manifest, write func(io.Writer) error) (Image, error) {
	if path == "-" {
		sum, err := digest.Tee(o.stdout, write)
		return Image{Format: format, Path: path, SHA256: sum.SHA256, Size: sum.Size}, err
	}
	f, err := o.create(path)
	if err != nil {
		return Image{}, err
	}
	var index delta.Indexer
	var to io.Writer = fanout.Writer{Output: f, Sum: &index}
	if format != image.ISO {
		to = &sparseWriter{file: f.File}
	} else {
		platform.Reserve(f.File, roughSize(m))
	}
	sum, err := digest.Tee(to, write)
	if err == nil {
		err = f.Truncate(sum.Size)
	}
	if err != nil {
		return Image{}, cannotWrite(path, f, err)
	}
	written := Image{
		Format: format, Path: path, SHA256: sum.SHA256, Size: sum.Size,
		Checksum: path + manifest.SumExtension, Manifest: path + manifest.Extension, SBOM: path + manifest.SBOMExtension,
	}
	if format == image.ISO {
		written.Index = path + delta.Extension
		if err := o.addBytes(written.Index, index.Index()); err != nil {
			return Image{}, err
		}
	}
	m.Image = &manifest.Image{File: filepath.Base(path), Format: string(format), Sum: sum}
	if err := o.addRecords(written, m); err != nil {
		return Image{}, err
	}
	if o.key == nil {
		o.stale = append(o.stale, path+sign.Extension)
		return written, nil
	}
	signature, err := o.key.SignReader(io.NewSectionReader(f, 0, sum.Size), m.Image.File)
	if err != nil {
		return Image{}, fmt.Errorf("cannot sign %s: %w", path, err)
	}
	written.Signature = path + sign.Extension
	return written, o.addBytes(written.Signature, signature)
}

// roughSize is a little more than the size of an ISO.
func roughSize(m manifest.Manifest) int64 {
	size := int64(8 << 20)
	for _, sum := range m.Files {
		size += sum.Size
	}
	return size
}

func (o *outputs) addRecords(written Image, m manifest.Manifest) error {
	encoded, err := m.Encode()
	if err != nil {
		return err
	}
	bill, err := sbom.Encode(m, buildinfo.Version())
	if err != nil {
		return err
	}
	if err := o.addBytes(written.Checksum, checksumLine(written.SHA256, m.Image.File)); err != nil {
		return err
	}
	if err := o.addBytes(written.Manifest, encoded); err != nil {
		return err
	}
	return o.addBytes(written.SBOM, bill)
}

// checksumLine is what sha256sum would print, escapes included.
func checksumLine(sha256, name string) []byte {
	escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(name)
	if escaped != name {
		sha256 = `\` + sha256
	}
	return []byte(sha256 + "  " + escaped + "\n")
}

func (o *outputs) create(path string) (*outfile.File, error) {
	f, err := outfile.Create(path, 0o644)
	if err == nil {
		o.files = append(o.files, f)
	}
	return f, err
}

func (o *outputs) addBytes(path string, data []byte) error {
	f, err := o.create(path)
	if err != nil {
		return err
	}
	if _, err := f.Write(data); err != nil {
		return cannotWrite(path, f, err)
	}
	return nil
}

// cannotWrite leaves out the name that f has until it is committed.
func cannotWrite(path string, f *outfile.File, err error) error {
	var onFile *fs.PathError
	if errors.As(err, &onFile) && onFile.Path == f.Name() {
		err = onFile.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

func (o *outputs) commit() error {
	for _, f := range o.files {
		if err := f.Commit(); err != nil {
			return err
		}
	}
	for _, path := range o.stale {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (o *outputs) discard() {
	for _, f := range o.files {
		f.Discard()
	}
}
