// Package inspect looks into finished images: what they hold, whether they are
// whole, and how two of them differ.
package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	imagefile "github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

const maxManifestSize = 128 << 20

// ErrNotImage marks a file that routerd-iso build did not write.
var ErrNotImage = errors.New("it is not an image that routerd-iso built")

// image is an opened image of any format.
type image struct {
	path     string
	format   imagefile.Format
	size     int64
	manifest manifest.Manifest
	// medium and manifestData are nil for a tar, whose manifest lies beside it.
	medium       fs.FS
	manifestData []byte
	file         *os.File
}

func open(ctx context.Context, path string) (*image, error) {
	img := &image{path: path}
	if err := img.open(ctx); err != nil {
		img.close()
		var onFile *fs.PathError
		if errors.As(err, &onFile) && onFile.Path == path {
			err = onFile.Err
		}
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return img, nil
}

func (img *image) open(ctx context.Context) (err error) {
	// Reading a pipe would take from it what its next reader needs.
	if info, err := os.Stat(img.path); err != nil {
		return err
	} else if !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeDevice {
		return ErrNotImage
	}
	if img.file, err = os.Open(img.path); err != nil {
		return err
	}
	if img.size, err = img.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	switch img.format = sniff(img.file, img.size); {
	case img.format == imagefile.Tar:
		return img.readManifestBeside()
	case img.format.NeedsQEMU():
		if err := img.expand(ctx); err != nil {
			return err
		}
	}
	return img.readMedium()
}

func (img *image) close() { _ = img.file.Close() }

// sniff tells the formats apart, but for a raw disk from an ISO.
func sniff(r io.ReaderAt, size int64) imagefile.Format {
	has := func(offset int64, magic string) bool {
		found := make([]byte, len(magic))
		_, err := r.ReadAt(found, offset)
		return err == nil && bytes.Equal(found, []byte(magic))
	}
	switch {
	case has(0, "QFI\xfb"):
		return imagefile.QCOW2
	case has(0, "KDMV"):
		return imagefile.VMDK
	case has(size-512, "conectix"):
		return imagefile.VHD
	case has(257, "ustar"):
		return imagefile.Tar
	}
	return imagefile.ISO
}

// expand replaces the open file with a raw copy that has no name.
func (img *image) expand(ctx context.Context) error {
	raw, err := os.CreateTemp("", "routerd-iso-")
	if err != nil {
		return err
	}
	packed := img.file
	defer packed.Close()
	img.file = raw
	if err := os.Remove(raw.Name()); err != nil {
		return err
	}
	cmd := proc.Command(ctx, "qemu-img", "convert", "-U", "-f", string(img.format), "-O", "raw", "/dev/fd/3", "/dev/fd/4")
	cmd.ExtraFiles = []*os.File{packed, raw}
	return proc.Run(cmd)
}

func (img *image) readMedium() error {
	if volume, err := media.Probe(img.file); err != nil || !volume.HasLabel(imageinfo.VolumeLabel) {
		return ErrNotImage
	}
	medium, err := media.Open(img.file)
	if err != nil {
		return err
	}
	img.medium = medium
	if img.manifestData, err = readSmall(medium, imageinfo.MediumManifest, maxManifestSize); errors.Is(err, fs.ErrNotExist) {
		return ErrNotImage
	} else if err != nil {
		return err
	}
	if img.manifest, err = manifest.Parse(img.manifestData); err == nil && img.format == imagefile.ISO && img.manifest.Inputs.StateSize > 0 {
		img.format = imagefile.Raw
	}
	return err
}

func (img *image) readManifestBeside() error {
	data, err := readBeside(img.path+manifest.Extension, maxManifestSize)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w, or its %s is not beside it", ErrNotImage, manifest.Extension)
	} else if err != nil {
		return err
	}
	img.manifest, err = manifest.Parse(data)
	return err
}

func readBeside(path string, limit int64) ([]byte, error) {
	return readSmall(os.DirFS(filepath.Dir(path)), filepath.Base(path), limit)
}

func readSmall(fsys fs.FS, path string, limit int64) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, limit)
	}
	return data, err
}
