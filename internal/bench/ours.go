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
		func() error { return b.remove(string(ours)+"-cache", "ours.iso", "payload.iso") },
		b.editOverlay,
		func() error { return b.build(ctx, coldBuild, "ours.iso") },
		func() error { return b.recordSize(ours, isoSize, b.path("ours.iso")) },
		func() error { return b.runRebuilds(ctx) },
		func() error { return b.build(ctx, payloadBuild, "payload.iso", "--payload", "payload.tar.gz") },
		func() error { return b.boot(ctx, ours, "ours.iso", []vm.Disk{seed}, "routerd-bootstrap: result=ok") },
	)
}

// runRebuilds takes several turns, as a rebuild is short. The first is not counted: it may be the release's first build.
func (b *bench) runRebuilds(ctx context.Context) error {
	for turn := range 4 {
		for _, who := range b.versions() {
			if err := b.editOverlay(); err != nil {
				return err
			}
			used, err := b.routerdISO(ctx, who, b.buildArgs(who, string(who)+"-rebuilt.iso")...)
			if err != nil {
				return err
			} else if turn > 0 {
				b.figures.record(who, overlayBuild, used.seconds)
			}
		}
	}
	return nil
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
		customized, err := b.routerdISO(ctx, ours, "customize", "payload.iso", "--seed", "seed.iso", "-o", "node.iso")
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

// runVirtual builds once, as the size is the same each time.
func (b *bench) runVirtual(ctx context.Context) error {
	return inOrder(
		func() error { return writeFile(b.path("virtual.yaml"), "hardware: virtual\n") },
		func() error {
			_, err := b.routerdISO(ctx, ours, b.buildArgs(ours, "virtual.iso", "--file", "virtual.yaml")...)
			return err
		},
		func() error { return b.recordSize(ours, virtualSize, b.path("virtual.iso")) },
		func() error { return b.remove("virtual.iso") },
	)
}

func (b *bench) buildArgs(who contender, output string, flags ...string) []string {
	args := []string{"build", "--distro", "debian", "--suite", b.suite, "--cache-dir", string(who) + "-cache", "--overlay", "overlay", "-o", output}
	if b.mirror != "" {
		args = append(args, "--mirror", b.mirror)
	}
	return append(args, flags...)
}

func (b *bench) build(ctx context.Context, what quantity, output string, flags ...string) error {
	used, err := b.routerdISO(ctx, ours, b.buildArgs(ours, output, flags...)...)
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

// userCache stands for the user's cache folder.
const userCache = "user-cache"

// versions are those of routerd-iso that can be run.
func (b *bench) versions() []contender {
	if b.release == "" {
		return []contender{ours}
	}
	return []contender{ours, release}
}

func (b *bench) routerdISO(ctx context.Context, who contender, args ...string) (usage, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(map[contender]string{ours: b.bin, release: b.release}[who], "routerd-iso"), args...)
	cmd.Env = append(cmd.Environ(), "XDG_CACHE_HOME="+b.path(userCache))
	return b.measure(cmd)
}
