package builder

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/initramfs"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/internal/verity"
)

// zstd levels. The base is built seldom and is most of the image; the other two
// are what an edit has to wait for.
const (
	baseLevel  = 9
	upperLevel = 3
)

const (
	payloadInfoFile = "payload.json"
	initramfsFile   = "initrd.img"
	// treeFile is a layer's dm-verity hash tree, and rootFile that tree's root.
	treeFile = "layer.verity"
	rootFile = "root.json"
)

// cached runs a step unless the cache has its output for these inputs.
func (b *build) cached(ctx context.Context, r recipe, inputs []any, build func(dir, workDir string) error) (cache.Entry, error) {
	step := b.Report.Start(r.name, 0)
	defer step.End()
	code, err := r.digest(ownSource)
	if err != nil {
		return cache.Entry{}, err
	}
	key := digest.Key(code, b.toolSums["mksquashfs"], inputs)
	entry, err := b.cache.Entry(ctx, r.name, key, func(dir string) error {
		workDir, err := b.cache.TempDir(r.name)
		if err != nil {
			return err
		}
		defer os.RemoveAll(workDir)
		return build(dir, workDir)
	})
	if err != nil {
		return entry, err
	}
	how := "built"
	if entry.Reused {
		how = "reused from the cache"
	}
	step.Donef("%s, %s", progress.Bytes(content(entry).Size), how)
	return entry, nil
}

// content returns the sum of an entry's main file.
func content(e cache.Entry) digest.Sum {
	return cmp.Or(e.Files[layer.SquashFile], e.Files[layer.TarFile], e.Files[initramfsFile])
}

func (b *build) layerOptions(level int) layer.Options {
	return layer.Options{Squash: b.boots(), Tar: slices.Contains(b.Formats, image.Tar), Level: level, Time: b.Time}
}

// writeLayer keeps a layer's hash tree with it.
func writeLayer(ctx context.Context, dir string, o layer.Options, fill func(layer.AddFunc) error) error {
	if err := layer.Write(ctx, dir, o, fill); err != nil || !o.Squash {
		return err
	}
	squash, err := os.Open(filepath.Join(dir, layer.SquashFile))
	if err != nil {
		return err
	}
	defer squash.Close()
	tree, root, err := verity.Tree(squash)
	if err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(filepath.Join(dir, treeFile), tree, 0o644), cache.WriteJSON(dir, rootFile, root))
}

func (b *build) buildBase(ctx context.Context) (err error) {
	stored := b.layerOptions(baseLevel)
	inputs := []any{
		stored, b.lock.Suite, b.lock.Arch, b.lock.Kernel, b.lock.KernelVersion(), b.lock.Packages, b.lock.BootPackages, b.selection.Target.BasePackages(),
		b.Spec.Engine, b.toolSums[b.Spec.Engine], rootfs.Recipe(b.Spec.Keep), b.Spec.Hardware,
	}
	b.base, err = b.cached(ctx, baseRecipe, inputs, func(dir, workDir string) error {
		d := newDownloads(b.lock.All())
		o := rootfs.Options{
			Target: b.selection.Target, Lock: b.lock, Engine: rootfs.Engine(b.Spec.Engine), Keep: b.Spec.Keep, Hardware: b.Spec.Hardware, Time: b.Time,
			Fetch: d.wait, WorkDir: workDir, BootDir: dir, Log: b.Log,
		}
		return sideBySide(
			func(ctx context.Context) error { return b.fetchPackages(ctx, d) },
			func(ctx context.Context) error {
				return writeLayer(ctx, dir, stored, func(add layer.AddFunc) error { return rootfs.Build(ctx, o, add) })
			},
		)(ctx)
	})
	return err
}

func (b *build) buildPayload(ctx context.Context) error {
	if b.Spec.Payload == "" {
		b.Report.Notef("no payload: the image will not have routerd; pass --payload to add it")
		return nil
	}
	p, err := b.openPayload(ctx)
	if err != nil {
		return err
	}
	stored := b.layerOptions(upperLevel)
	b.payload, err = b.cached(ctx, payloadRecipe, []any{stored, p.SHA256, b.lock.Arch}, func(dir, workDir string) error {
		return writeLayer(ctx, dir, stored, func(add layer.AddFunc) error {
			info, err := p.Fill(ctx, b.selection.Target.Arch, workDir, add)
			if err != nil {
				return err
			}
			return cache.WriteJSON(dir, payloadInfoFile, info)
		})
	})
	if err != nil {
		return err
	}
	return b.payload.ReadJSON(payloadInfoFile, &b.payloadInfo)
}

func (b *build) buildInitramfs(ctx context.Context) error {
	if !b.boots() {
		return nil
	}
	var index layer.Index
	if err := b.base.ReadJSON(layer.IndexFile, &index); err != nil {
		return err
	}
	modules, err := index.Resolve("lib/modules/" + b.lock.KernelVersion())
	if err != nil {
		return err
	}
	required, optional := initramfs.Drivers()
	b.initramfs, err = b.cached(ctx, initramfsRecipe, []any{content(b.base), b.init.SHA256, required, optional, b.Time}, func(dir, workDir string) error {
		o := initramfs.Options{Base: b.base.Path(layer.SquashFile), ModuleDir: modules, Init: b.init.Source, Time: b.Time, WorkDir: workDir}
		return outfile.Write(filepath.Join(dir, initramfsFile), 0o644, func(w io.Writer) error {
			missing, err := initramfs.Write(ctx, w, o)
			missing = slices.DeleteFunc(missing, func(name string) bool { return slices.Contains(b.selection.Target.Arch.AbsentDrivers, name) })
			if len(missing) > 0 {
				b.Report.Warnf("the kernel %s cannot boot from disks that need %s", b.lock.Kernel, strings.Join(missing, ", "))
			}
			return err
		})
	})
	return err
}
