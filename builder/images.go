package builder

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/builder/buildinfo"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
)

// statePartitionSize is that of a cloud disk's ROUTERD_STATE partition.
const statePartitionSize = 256 << 20

type namedLayer struct {
	name string
	cache.Entry
}

// layers returns the image's layers, the lowest first.
func (b *build) layers() []namedLayer {
	all := []namedLayer{{"base", b.base}, {"payload", b.payload}, {"overlay", b.overlay}}
	return slices.DeleteFunc(all, func(l namedLayer) bool { return l.Dir == "" })
}

// source makes the bytes of one format.
type source struct {
	manifest manifest.Manifest
	write    func(w io.Writer, format image.Format) error
}

// writeImages writes every format, and names none of them until all are whole.
func (b *build) writeImages(ctx context.Context) (*Result, error) {
	result := &Result{}
	for _, l := range b.layers() {
		sum := content(l.Entry)
		result.Layers = append(result.Layers, Layer{Name: l.name, SHA256: sum.SHA256, Size: sum.Size, Reused: l.Reused})
	}
	out := &outputs{stdout: b.Stdout, key: b.SignKey}
	defer out.discard()
	sources := map[image.Format]source{}
	for _, format := range b.Formats {
		written, err := b.writeImage(ctx, out, sources, format)
		if err != nil {
			return nil, err
		}
		result.Images = append(result.Images, written)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return result, out.commit()
}

// writeImage writes one format. The disk formats share one entry of sources.
func (b *build) writeImage(ctx context.Context, out *outputs, sources map[image.Format]source, format image.Format) (Image, error) {
	step := b.Report.Start(string(format), 0)
	defer step.End()
	kind := format
	if format.IsDisk() {
		kind = image.Raw
	}
	src, ok := sources[kind]
	if !ok {
		var err error
		if src, err = b.newSource(ctx, kind); err != nil {
			return Image{}, err
		}
		sources[kind] = src
	}
	m := src.manifest
	tools, err := b.versions()
	if err != nil {
		return Image{}, err
	}
	tools["routerd-iso"] = buildinfo.Version()
	m.Host = &manifest.Host{Tools: tools, Spec: b.Spec.File(), Payload: b.payloadName(), Overlays: b.Spec.Overlay}
	written, err := out.add(b.outputPath(format), format, m, func(w io.Writer) error { return src.write(w, format) })
	if err == nil {
		step.Donef("%s, %s", progress.Bytes(written.Size), written.Path)
	}
	return written, err
}

func (b *build) outputPath(format image.Format) string {
	if b.Output == "" {
		return b.Spec.Name + "-" + b.release() + "-" + b.lock.Arch + "." + string(format)
	}
	if len(b.Formats) == 1 {
		return b.Output
	}
	stem := b.Output
	if _, ok := formatOf(stem); ok {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	return stem + "." + string(format)
}

func (b *build) newSource(ctx context.Context, kind image.Format) (source, error) {
	m, err := b.manifest()
	if err != nil {
		return source{}, err
	}
	if kind == image.Tar {
		return b.tarSource(ctx, m), nil
	}
	o, err := b.mediumOptions(kind, &m.Inputs)
	if err != nil {
		return source{}, err
	}
	medium, err := image.Stage(o)
	if err != nil {
		return source{}, err
	}
	m.ID, m.Files, m.Programs = medium.ID, medium.Sums, append(m.Programs, b.init.Program)
	inner, err := m.Encode()
	if err != nil {
		return source{}, err
	}
	write := func(w io.Writer) error { return medium.Write(ctx, w, inner) }
	if kind == image.ISO {
		return source{m, func(w io.Writer, _ image.Format) error { return write(w) }}, nil
	}
	raw := filepath.Join(o.WorkDir, "disk.raw")
	return source{m, func(w io.Writer, format image.Format) error { return medium.Convert(ctx, w, raw, format) }}, outfile.Write(raw, 0o600, write)
}

func (b *build) tarSource(ctx context.Context, m manifest.Manifest) source {
	var tars []string
	m.Files, m.BootPackages = map[string]digest.Sum{}, nil
	for _, l := range b.layers() {
		tars = append(tars, l.Path(layer.TarFile))
		m.Files[l.name+".tar"] = l.Files[layer.TarFile]
	}
	return source{m, func(w io.Writer, _ image.Format) error { return layer.Merge(ctx, w, tars) }}
}

// mediumOptions describes the ISO or the raw disk, and records its console in inputs.
func (b *build) mediumOptions(kind image.Format, inputs *manifest.Inputs) (o image.Options, err error) {
	from := func(e cache.Entry, name string) image.Source {
		return image.Source{Path: e.Path(name), Sum: e.Files[name]}
	}
	o = image.Options{
		Title: b.Spec.Name + " " + b.release(), Arch: b.selection.Target.Arch, Time: b.Time, BootDir: b.base.Dir,
		Files: map[string]image.Source{image.KernelPath: from(b.base, rootfs.KernelFile), image.InitrdPath: from(b.initramfs, initramfsFile)},
		Data:  map[string][]byte{imageinfo.MediumInfo: b.info},
	}
	for _, l := range b.layers() {
		o.Files[imageinfo.MediumDir+"/"+l.name+".squashfs"] = from(l.Entry, layer.SquashFile)
	}
	if b.defaultConfig != nil {
		o.Data[imageinfo.MediumDefaultConfig] = b.defaultConfig
	}
	inputs.Console = cmp.Or(b.Spec.Console, imageinfo.ConsoleAutologin)
	if kind == image.Raw {
		inputs.Console, o.StateSize = cmp.Or(b.Spec.Console, imageinfo.ConsoleLocked), statePartitionSize
		inputs.StateSize = o.StateSize
		// A cloud's network disk can stall for longer than the driver's 30 s.
		o.KernelArgs = []string{"nvme_core.io_timeout=4294967295"}
	}
	if inputs.Console == imageinfo.ConsoleAutologin {
		b.Report.Notef("console autologin is on: whoever has a node's console is root; 'console: locked' turns it off")
	}
	o.KernelArgs = slices.Concat(o.KernelArgs, []string{imageinfo.ConsoleArg + "=" + inputs.Console}, b.Spec.KernelArgs)
	o.WorkDir, err = b.cache.TempDir(string(kind))
	return o, err
}

// manifest returns what the manifests of all formats share.
func (b *build) manifest() (manifest.Manifest, error) {
	s, l := b.Spec, b.lock
	locked, err := l.Encode()
	return manifest.Manifest{
		Format: manifest.Format, Name: s.Name, Release: b.release(), Time: b.Time,
		Distro: l.Distro, Suite: l.Suite, Arch: l.Arch, Kernel: l.KernelVersion(),
		Inputs: manifest.Inputs{
			LockSHA256: digest.Bytes(locked).SHA256, Engine: s.Engine, Features: l.Features, Keep: s.Keep, KernelArgs: s.KernelArgs,
			LoginUser: s.LoginUser, TrustedKeys: b.trustedKeys, RequireSignature: s.RequireSignature,
		},
		Payload: b.payloadInfo, Programs: []guest.Program{b.bootstrap.Program}, Overlay: b.overlayFiles,
		Packages: l.Packages, BootPackages: l.BootPackages,
	}, err
}
