package builder

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/buildinfo"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/progress"
)

type namedLayer struct {
	name string
	cache.Entry
}

// layers returns the image's layers, the lowest first.
func (b *build) layers() []namedLayer {
	all := []namedLayer{{"base", b.base}, {"payload", b.payload}, {"overlay", b.overlay}}
	return slices.DeleteFunc(all, func(l namedLayer) bool { return l.Dir == "" })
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
	sources := &sources{build: b}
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

// writeImage writes one format.
func (b *build) writeImage(ctx context.Context, out *outputs, sources *sources, format image.Format) (Image, error) {
	step := b.Report.Start(string(format), 0)
	defer step.End()
	path := b.outputPath(format)
	src, err := sources.of(ctx, format)
	if err == nil && format == image.Netboot {
		path, err = b.addNetbootFiles(out, path, src.manifest.ID)
	}
	if err != nil {
		return Image{}, err
	}
	m := src.manifest
	b.versions["routerd-iso"] = buildinfo.Version()
	m.Host = &manifest.Host{Tools: b.versions, Spec: b.Spec.File(), Payload: b.payloadName(), Overlays: b.Spec.Overlay}
	written, err := out.add(path, format, m, src.write)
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

// manifest returns what the manifests of all formats share.
func (b *build) manifest() (manifest.Manifest, error) {
	s, l := b.Spec, b.lock
	locked, err := l.Encode()
	return manifest.Manifest{
		Format: manifest.Format, Name: s.Name, Release: b.release(), Time: b.Time,
		Distro: l.Distro, Suite: l.Suite, Arch: l.Arch, Kernel: l.KernelVersion(),
		Inputs: manifest.Inputs{
			LockSHA256: digest.Bytes(locked).SHA256, Engine: s.Engine, Features: l.Features, Keep: s.Keep, Hardware: s.Hardware, KernelArgs: s.KernelArgs,
			LoginUser: s.LoginUser, TrustedKeys: b.trustedKeys, RequireSignature: s.RequireSignature,
		},
		Payload: b.payloadInfo, Programs: []guest.Program{b.bootstrap.Program}, Overlay: b.overlayFiles,
		Packages: l.Packages, BootPackages: l.BootPackages,
	}, err
}
