package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/host"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/platform"
	"github.com/routerd-iso/routerd-iso/overlay"
)

// checkOptions finds the mistakes that would otherwise show only at the end.
func (b *build) checkOptions(context.Context) (err error) {
	if len(b.Formats) == 0 {
		b.Formats = []image.Format{image.ISO}
		if named, ok := formatOf(b.Output); ok {
			b.Formats[0] = named
		}
	}
	if b.Spec.Kernel == lock.KernelNone && b.boots() {
		return errors.New("cannot make a bootable image with kernel: none; pass --format tar, or choose a kernel")
	}
	if b.Slots && !slices.ContainsFunc(b.Formats, image.Format.IsDisk) {
		return errors.New("cannot use the ab layout without a disk format; pass --format raw, qcow2, vhd or vmdk")
	}
	if slices.Contains(b.Formats, image.Netboot) {
		if err := checkIPXEWords(b.Spec.KernelArgs); err != nil {
			return err
		}
	}
	if err := b.checkOutput(); err != nil {
		return err
	}
	for _, path := range b.Spec.TrustedKeys {
		key, err := sign.LoadPublicKey(path)
		if err != nil {
			return err
		}
		b.trustedKeys = append(b.trustedKeys, key)
	}
	b.defaultConfig, err = b.Spec.ReadDefaultConfig()
	return err
}

func formatOf(path string) (image.Format, bool) {
	f := image.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
	return f, slices.Contains(image.Formats(), f)
}

// boots reports whether any of the formats is more than a root filesystem.
func (b *build) boots() bool {
	return slices.ContainsFunc(b.Formats, func(f image.Format) bool { return f != image.Tar })
}

func (b *build) checkOutput() error {
	if b.Output == "-" {
		if len(b.Formats) > 1 || b.SignKey != nil || b.Formats[0] == image.Netboot {
			return errors.New("cannot write several formats, netboot's files, or a signature, to standard output")
		}
		return nil
	}
	dir := filepath.Dir(b.Output)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot write to the folder %s: %w", dir, errors.Unwrap(err))
	}
	if b.Output != "" {
		for _, format := range b.Formats {
			path := b.outputPath(format)
			if format == image.Netboot {
				path = filepath.Join(path, netbootMedium)
			}
			if err := outfile.Check(path); err != nil {
				return err
			}
		}
	}
	if err := platform.Writable(dir); err != nil {
		return fmt.Errorf("cannot write to the folder %s: %w", dir, err)
	}
	return nil
}

// checkHost finds what this host lacks, before anything is downloaded.
func (b *build) checkHost(ctx context.Context) error {
	programs := []string{b.Spec.Engine, "dpkg-deb"}
	if b.boots() {
		programs = append(programs, "mksquashfs", "xorriso")
	}
	if slices.ContainsFunc(b.Formats, image.Format.NeedsQEMU) {
		programs = append(programs, "qemu-img")
	}
	if err := host.Require(programs...); err != nil {
		return err
	}
	var err error
	if b.toolSums, err = host.Sums(programs...); err != nil {
		return err
	}
	if err := rootfs.Check(ctx, rootfs.Engine(b.Spec.Engine)); err != nil {
		return err
	}
	return b.findVersions(ctx, programs)
}

// findVersions asks each set of programs only once, as that would be a fifth of a rebuild.
func (b *build) findVersions(ctx context.Context, programs []string) error {
	const file = "versions.json"
	entry, err := b.cache.Entry(ctx, "tools", digest.Key(b.toolSums), func(dir string) error {
		versions, err := host.Versions(ctx, programs...)
		if err != nil {
			return err
		}
		return cache.WriteJSON(dir, file, versions)
	})
	if err != nil {
		return err
	}
	return entry.ReadJSON(file, &b.versions)
}

func (b *build) findPrograms(context.Context) (err error) {
	arch := b.selection.Target.Arch
	if b.bootstrap, err = guest.Find(b.ProgramDir, "routerd-bootstrap", overlay.BootstrapPath, arch); err != nil || !b.boots() {
		return err
	}
	b.init, err = guest.Find(b.ProgramDir, "routerd-init", "/"+image.InitrdPath+"/routerd-init", arch)
	return err
}
