package seed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/platform"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// Customize copies the image at path to w, with a seed and the files of a config
// disk, if any, in place of whatever the image's slot held.
func Customize(ctx context.Context, w io.Writer, path string, seed, config disk.Files) error {
	image, err := os.Open(path)
	if err != nil {
		return cannotRead(path, err)
	}
	defer image.Close()
	offset, err := findSlot(image)
	if err != nil {
		return err
	}
	content, err := slot.Encode(seed, config)
	if err != nil {
		return err
	}
	if err := splice(ctx, w, image, offset, content); err != nil {
		return fmt.Errorf("cannot copy %s: %w", path, err)
	}
	return nil
}

func findSlot(image *os.File) (offset int64, err error) {
	var size, start int64
	if layout, installed := slots.Read(image); installed {
		start = layout.A.Offset
	}
	fsys, err := media.Open(io.NewSectionReader(image, start, math.MaxInt64-start))
	if err == nil {
		offset, size, err = fsys.Extent(imageinfo.MediumSlot)
	}
	switch {
	case errors.Is(err, media.ErrUnknown) || errors.Is(err, fs.ErrNotExist):
		problem := diag.Errorf(code.UserDataUnsupported, "cannot customize this image: it has no room for a seed, and would not run one")
		problem.File = image.Name()
		return 0, problem.WithHint("use an ISO or raw disk from 'routerd-iso build'")
	case err != nil:
		return 0, cannotRead(image.Name(), err)
	case size != imageinfo.SlotSize:
		return 0, fmt.Errorf("cannot customize %s: its slot has %d bytes, and this release fills %d; use the release that built it", image.Name(), size, imageinfo.SlotSize)
	}
	return start + offset, nil
}

func splice(ctx context.Context, w io.Writer, image *os.File, offset int64, content []byte) error {
	size, err := image.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := copyRange(ctx, w, image, 0, offset); err != nil {
		return err
	}
	if _, err := w.Write(content); err != nil {
		return err
	}
	return copyRange(ctx, w, image, offset+int64(len(content)), size)
}

// copyRange leaves the copying to the kernel, which io.CopyN does between files,
// in steps that let Ctrl-C through.
func copyRange(ctx context.Context, w io.Writer, image *os.File, start, end int64) error {
	const step = 8 << 20
	for start = skipHole(w, image, start, end); start < end; {
		_, err := image.Seek(start, io.SeekStart)
		if err == nil {
			_, err = io.CopyN(w, image, min(step, end-start))
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		start = skipHole(w, image, min(start+step, end), end)
	}
	return nil
}

// skipHole keeps the copy of a disk image sparse. If w is a file that ends at start, it
// extends that to the image's next data, and returns where that is.
func skipHole(w io.Writer, image *os.File, start, end int64) int64 {
	file, isFile := w.(*os.File)
	next, err := platform.NextData(image, start)
	if next = min(next, end); !isFile || err != nil || next == start {
		return start
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != start || file.Truncate(next) != nil {
		return start
	}
	_, _ = file.Seek(next, io.SeekStart) // A plain file can always do that.
	return next
}

func cannotRead(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == path {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}
