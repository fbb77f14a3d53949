// Package initramfs packs routerd-init with the drivers that it needs.
package initramfs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/builder/proc"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// Options describes an initramfs.
type Options struct {
	// Base is the base layer's squashfs, and ModuleDir the kernel's folder in it.
	Base, ModuleDir string
	// Init is routerd-init, on the host.
	Init    string
	Time    time.Time
	WorkDir string
}

// Write writes the initramfs to w. It returns the usual storage drivers that the
// kernel lacks, as a cut-down one may.
func Write(ctx context.Context, w io.Writer, o Options) (missing []string, err error) {
	index, err := o.extract(ctx, "index", "modules.dep", "modules.alias", "modules.builtin")
	if err != nil {
		return nil, err
	}
	s, err := selectModules(kernelIndex{dep: string(index[0]), alias: string(index[1]), builtin: string(index[2])})
	if err != nil {
		return nil, fmt.Errorf("cannot boot with the kernel %s: %w", path.Base(o.ModuleDir), err)
	}
	modules, err := o.extract(ctx, "modules", s.files...)
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(o.Init)
	if err != nil {
		return nil, err
	}
	archive := &cpio{time: o.Time}
	archive.device("dev/console", 5, 1)
	archive.file("init", 0o755, program)
	archive.file(early.ModuleDir+"/modules.dep", 0o644, []byte(s.dep))
	archive.file(early.ModuleDir+"/modules.alias", 0o644, []byte(s.alias))
	// Modules stay as shipped: signed, and compressed in a way their kernel reads.
	for i, name := range s.files {
		archive.file(early.ModuleDir+"/"+name, 0o644, modules[i])
	}
	enc, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	_, err = w.Write(enc.EncodeAll(archive.finish(), nil))
	return s.missing, err
}

// extract returns the content of files in the kernel's module folder.
func (o Options) extract(ctx context.Context, into string, names ...string) ([][]byte, error) {
	if len(names) == 0 {
		return nil, nil // unsquashfs would extract everything
	}
	dir := filepath.Join(o.WorkDir, into)
	args := []string{"-no-progress", "-no-xattrs", "-no-wildcards", "-dest", dir, o.Base}
	for _, name := range names {
		args = append(args, o.ModuleDir+"/"+name)
	}
	if err := proc.Run(proc.Command(ctx, "unsquashfs", args...)); err != nil {
		return nil, fmt.Errorf("cannot read the kernel's modules: %w", err)
	}
	contents := make([][]byte, len(names))
	for i, name := range names {
		var err error
		if contents[i], err = os.ReadFile(filepath.Join(dir, o.ModuleDir, name)); err != nil {
			return nil, fmt.Errorf("cannot read the kernel's modules: %w", err)
		}
	}
	return contents, nil
}

// WriteMedium writes a second initramfs, which holds an ISO for routerd-init to find.
// It is not compressed, and so can come before the first without padding.
func WriteMedium(w io.Writer, iso *io.SectionReader, modified time.Time) error {
	if iso.Size() >= 1<<32 || iso.Size()%4 != 0 {
		return fmt.Errorf("cannot put an ISO of %d bytes in an initramfs", iso.Size())
	}
	head, tail := &cpio{time: modified}, &cpio{time: modified}
	head.header(path.Base(medium.NetbootFile), syscall.S_IFREG|0o400, 0, 0, int(iso.Size()))
	_, err := io.Copy(w, io.MultiReader(bytes.NewReader(head.data), iso, bytes.NewReader(tail.finish())))
	return err
}
