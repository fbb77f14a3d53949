// Package built opens a finished image of any format.
package built

import (
	"bytes"
	"cmp"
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
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// ErrNotImage marks a file that routerd-iso build did not write.
var ErrNotImage = errors.New("it is not an image that routerd-iso built")

// Image is an opened image.
type Image struct {
	Path     string
	Format   imagefile.Format
	Size     int64
	Manifest manifest.Manifest
	// Medium is nil for a tar, whose manifest lies beside it. Bytes are those of its filesystem.
	Medium *media.FS
	Bytes  *io.SectionReader

	file *os.File
}

// Open opens the image at path. The error for any other file matches ErrNotImage.
func Open(ctx context.Context, path string) (*Image, error) {
	img := &Image{Path: path}
	if err := img.open(ctx); err != nil {
		img.Close()
		var onFile *fs.PathError
		if errors.As(err, &onFile) && onFile.Path == path {
			err = onFile.Err
		}
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return img, nil
}

func (img *Image) open(ctx context.Context) (err error) {
	// Reading a pipe would take from it what its next reader needs.
	if info, err := os.Stat(img.Path); err != nil {
		return err
	} else if !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeDevice {
		return ErrNotImage
	}
	if img.file, err = os.Open(img.Path); err != nil {
		return err
	}
	if img.Size, err = img.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	switch img.Format = sniff(img.file, img.Size); {
	case img.Format == imagefile.Tar:
		return img.readManifestBeside()
	case img.Format.NeedsQEMU():
		if err := img.expand(ctx); err != nil {
			return err
		}
	}
	return img.readMedium()
}

// Close ends the use of Medium.
func (img *Image) Close() { _ = img.file.Close() }

// cpioHeader is the size of what comes before a name in an initramfs.
const cpioHeader = 110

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
	case has(0, "070701") && has(cpioHeader, medium.NetbootFile[1:]+"\x00"):
		return imagefile.Netboot
	case has(257, "ustar"):
		return imagefile.Tar
	}
	return imagefile.ISO
}

// expand replaces the open file with a raw copy that has no name.
func (img *Image) expand(ctx context.Context) error {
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
	cmd := proc.Command(ctx, "qemu-img", "convert", "-U", "-f", string(img.Format), "-O", "raw", "/dev/fd/3", "/dev/fd/4")
	cmd.ExtraFiles = []*os.File{packed, raw}
	return proc.Run(cmd)
}

// findMedium returns the part of the file that starts with the medium.
func (img *Image) findMedium() (_ *io.SectionReader, installed bool) {
	size, _ := img.file.Seek(0, io.SeekEnd) // open has done that.
	if img.Format == imagefile.Netboot {
		start := int64(cpioHeader+len(medium.NetbootFile)+3) &^ 3
		return io.NewSectionReader(img.file, start, size-start), false
	}
	if layout, ok := slots.Read(img.file); ok {
		env, _ := bootenv.Read(img.file) // Then GRUB takes slot a.
		return layout.Slot(cmp.Or(env.Default, bootenv.A)).Of(img.file), true
	}
	return io.NewSectionReader(img.file, 0, size), false
}

func (img *Image) readMedium() (err error) {
	var installed bool
	img.Bytes, installed = img.findMedium()
	if volume, err := media.Probe(img.Bytes); err != nil || volume.Type == media.ISO9660 && !volume.HasLabel(imageinfo.VolumeLabel) {
		return ErrNotImage
	} else if img.Medium, err = media.Open(img.Bytes); err != nil && volume.Type != media.ISO9660 {
		return ErrNotImage
	} else if err != nil {
		return err
	}
	data, err := medium.ReadSmall(img.Medium, imageinfo.MediumManifest, medium.MaxManifestSize)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNotImage
	} else if err != nil {
		return err
	}
	if img.Manifest, err = manifest.Parse(data); installed {
		img.Manifest.Inputs.Layout = slots.LayoutName
	}
	if img.Format == imagefile.ISO && (installed || img.Manifest.Inputs.StateSize > 0) {
		img.Format = imagefile.Raw
	}
	return err
}

func (img *Image) readManifestBeside() error {
	data, err := ReadBeside(img.Path+manifest.Extension, medium.MaxManifestSize)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w, or its %s is not beside it", ErrNotImage, manifest.Extension)
	} else if err != nil {
		return err
	}
	img.Manifest, err = manifest.Parse(data)
	return err
}

// ReadBeside reads a file of the host, such as one beside an image, up to a limit.
func ReadBeside(path string, limit int64) ([]byte, error) {
	return medium.ReadSmall(os.DirFS(filepath.Dir(path)), filepath.Base(path), limit)
}
