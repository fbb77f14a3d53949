package builder

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/initramfs"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// source makes the bytes of one format.
type source struct {
	manifest manifest.Manifest
	write    func(io.Writer) error
}

// staged is a medium that is laid out in a work folder.
type staged struct {
	source
	laidOut *image.Medium
	dir     string
}

// sources makes what several formats share only once.
type sources struct {
	*build
	iso, disk *staged
}

const (
	isoFile  = "medium.iso"
	diskFile = "disk.raw"
)

func (s *sources) of(ctx context.Context, format image.Format) (src source, err error) {
	if format == image.Tar {
		return s.tar(ctx)
	}
	if s.iso == nil && (!format.IsDisk() || s.Slots) {
		if s.iso, err = s.stage(ctx, image.ISO); err != nil {
			return src, err
		}
	}
	switch format {
	case image.ISO:
		return s.iso.source, nil
	case image.Netboot:
		return source{s.iso.manifest, func(w io.Writer) error {
			return s.iso.with(func(iso *io.SectionReader) error { return initramfs.WriteMedium(w, iso, s.Time) })
		}}, nil
	}
	if s.disk == nil {
		if s.disk, err = s.rawDisk(ctx); err != nil {
			return src, err
		}
	}
	return source{s.disk.manifest, func(w io.Writer) error {
		return s.disk.laidOut.Convert(ctx, w, filepath.Join(s.disk.dir, diskFile), format)
	}}, nil
}

// rawDisk writes diskFile.
func (s *sources) rawDisk(ctx context.Context) (*staged, error) {
	if !s.Slots {
		disk, err := s.stage(ctx, image.Raw)
		if err != nil {
			return nil, err
		}
		return disk, writeSparse(filepath.Join(disk.dir, diskFile), disk.write)
	}
	disk := new(*s.iso)
	inputs := &disk.manifest.Inputs
	inputs.Layout, inputs.StateSize, inputs.Console = slots.LayoutName, slots.StateSize, cmp.Or(s.Spec.Console, imageinfo.ConsoleLocked)
	return disk, s.iso.with(func(iso *io.SectionReader) error {
		return writeInstalled(filepath.Join(disk.dir, diskFile), iso, disk.laidOut.ID, inputs.Console == imageinfo.ConsoleLocked)
	})
}

// with calls use on the medium's bytes.
func (s *staged) with(use func(*io.SectionReader) error) error {
	f, err := os.Create(filepath.Join(s.dir, isoFile))
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := s.write(f); err != nil {
		return err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(f, 0, size))
}

func (b *build) stage(ctx context.Context, kind image.Format) (*staged, error) {
	m, err := b.manifest()
	if err != nil {
		return nil, err
	}
	o, err := b.mediumOptions(kind, &m.Inputs)
	if err != nil {
		return nil, err
	}
	laidOut, err := image.Stage(o)
	if err != nil {
		return nil, err
	}
	m.ID, m.Files, m.Programs = laidOut.ID, laidOut.Sums, append(m.Programs, b.init.Program)
	inner, err := m.Encode()
	return &staged{source{m, func(w io.Writer) error { return laidOut.Write(ctx, w, inner) }}, laidOut, o.WorkDir}, err
}

func (b *build) tar(ctx context.Context) (source, error) {
	m, err := b.manifest()
	var tars []string
	m.Files, m.BootPackages = map[string]digest.Sum{}, nil
	for _, l := range b.layers() {
		tars = append(tars, l.Path(layer.TarFile))
		m.Files[l.name+".tar"] = l.Files[layer.TarFile]
	}
	return source{m, func(w io.Writer) error { return layer.Merge(ctx, w, tars) }}, err
}

// mediumOptions describes the ISO or the raw disk, and records its console in inputs.
func (b *build) mediumOptions(kind image.Format, inputs *manifest.Inputs) (o image.Options, err error) {
	from := func(e cache.Entry, name string) image.Source {
		return image.Source{Path: e.Path(name), Sum: e.Files[name]}
	}
	o = image.Options{
		Title: b.Spec.Name + " " + b.release(), Arch: b.selection.Target.Arch, Time: b.Time, BootDir: b.base.Dir,
		Files: map[string]image.Source{medium.Kernel: from(b.base, rootfs.KernelFile), medium.Initrd: from(b.initramfs, initramfsFile)},
		Data:  map[string][]byte{imageinfo.MediumInfo: b.info},
	}
	description := medium.Description{Format: medium.Format}
	for _, l := range b.layers() {
		described := medium.Layer{Name: l.name}
		if err := l.ReadJSON(rootFile, &described.Root); err != nil {
			return o, err
		}
		o.Files[described.File()], o.Files[described.Tree()] = from(l.Entry, layer.SquashFile), from(l.Entry, treeFile)
		description.Layers = append(description.Layers, described)
	}
	if o.Data[medium.LayersFile], err = json.Marshal(description); err != nil {
		return o, err
	}
	if b.defaultConfig != nil {
		o.Data[imageinfo.MediumDefaultConfig] = b.defaultConfig
	}
	inputs.Console = b.console(kind)
	if kind == image.Raw {
		o.StateSize, inputs.StateSize, o.KernelArgs = slots.StateSize, slots.StateSize, []string{medium.CloudDiskArg}
	}
	if inputs.Console == imageinfo.ConsoleAutologin && slices.ContainsFunc(b.Formats, func(f image.Format) bool { return f != image.Tar && b.console(f) == inputs.Console }) {
		b.Report.Notef("console autologin is on: whoever has a node's console is root; 'console: locked' turns it off")
	}
	o.KernelArgs = append(o.KernelArgs, b.kernelArgs(kind)...)
	o.WorkDir, err = b.cache.TempDir(string(kind))
	return o, err
}

func (b *build) console(format image.Format) string {
	if format.IsDisk() {
		return cmp.Or(b.Spec.Console, imageinfo.ConsoleLocked)
	}
	return cmp.Or(b.Spec.Console, imageinfo.ConsoleAutologin)
}

func (b *build) kernelArgs(format image.Format) []string {
	target := b.selection.Target
	return slices.Concat(target.KernelArgs, target.Arch.KernelArgs, []string{imageinfo.ConsoleArg + "=" + b.console(format)}, b.Spec.KernelArgs)
}
