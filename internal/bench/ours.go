package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// runOurs measures routerd-iso once, from an empty cache.
func (b *bench) runOurs(ctx context.Context) error {
	seed := vm.Disk{Path: b.path("seed.iso")}
	return inOrder(
		func() error { return b.remove("cache", "ours.iso", "payload.iso") },
		b.editOverlay,
		func() error { return b.build(ctx, coldBuild, "ours.iso") },
		func() error { return b.recordSize(ours, isoSize, b.path("ours.iso")) },
		b.editOverlay,
		func() error { return b.build(ctx, overlayBuild, "ours.iso") },
		func() error { return b.build(ctx, payloadBuild, "payload.iso", "--payload", "payload.tar.gz") },
		func() error { return b.boot(ctx, ours, "ours.iso", []vm.Disk{seed}, "routerd-bootstrap: result=ok") },
	)
}

// runGrowth measures rebuilds with ten times the input, on the last run's cache.
func (b *bench) runGrowth(ctx context.Context) error {
	return inOrder(
		func() error { return writeOverlay(b.path("files-1"), overlayFiles) },
		func() error { return b.build(ctx, filesBuild, "growth.iso", "--overlay", "files-1") },
		func() error { return writeOverlay(b.path("files-10"), 10*overlayFiles) },
		func() error { return b.build(ctx, filesBuild10, "growth.iso", "--overlay", "files-10") },
		func() error { return b.writePayload(b.path("large.tar.gz"), 10*payloadPrograms) },
		func() error { return b.build(ctx, payloadBuild10, "growth.iso", "--payload", "large.tar.gz") },
		func() error { return b.remove("files-1", "files-10", "large.tar.gz", "growth.iso") },
	)
}

func (b *bench) runCustomize(ctx context.Context) error {
	for range 3 {
		copied, err := b.measure(exec.CommandContext(ctx, "cp", "payload.iso", "copy.iso"))
		if err != nil {
			return err
		}
		b.figures.record(ours, copyTime, copied.seconds)
		customized, err := b.routerdISO(ctx, "customize", "payload.iso", "--seed", "seed.iso", "-o", "node.iso")
		if err != nil {
			return err
		}
		b.figures.record(ours, customizeTime, customized.seconds)
		if err := b.remove("copy.iso", "node.iso"); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) build(ctx context.Context, what quantity, output string, flags ...string) error {
	args := []string{"build", "--distro", "debian", "--suite", b.suite, "--cache-dir", "cache", "--overlay", "overlay", "-o", output}
	if b.mirror != "" {
		args = append(args, "--mirror", b.mirror)
	}
	used, err := b.routerdISO(ctx, append(args, flags...)...)
	if err != nil {
		return err
	}
	b.figures.record(ours, what, used.seconds)
	b.figures.record(ours, peakMemory, used.peakMB)
	// The steps' times are the first thing to look at when a figure is off.
	for line := range strings.Lines(used.output) {
		fmt.Print("    | ", line)
	}
	return nil
}

func (b *bench) routerdISO(ctx context.Context, args ...string) (usage, error) {
	return b.measure(exec.CommandContext(ctx, filepath.Join(b.bin, "routerd-iso"), args...))
}
