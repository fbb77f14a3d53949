package main

import (
	"context"
	_ "embed"
	"os"
	"os/exec"
	"strings"
)

var (
	//go:embed conventional.sh
	conventionalScript string
	//go:embed live-build.sh
	liveBuildScript string
)

// runConventional measures the conventional recipe once. Clearing up, and making
// the tar file that its rebuilds start from, are not counted against it.
func (b *bench) runConventional(ctx context.Context) error {
	const dir = "conventional"
	step := func(what quantity, arg string, env ...string) func() error {
		return func() error {
			if err := b.remove(dir+"/root", dir+"/iso", dir+"/live.iso"); err != nil {
				return err
			}
			used, err := b.script(ctx, dir, conventionalScript, arg, env...)
			if err == nil {
				b.figures.record(conventional, what, used.seconds)
			}
			return err
		}
	}
	return inOrder(
		b.editOverlay,
		step(coldBuild, "build"),
		func() error { return b.recordSize(conventional, isoSize, b.path(dir, "live.iso")) },
		func() error { return os.Rename(b.path(dir, "live.iso"), b.path(conventionalISO)) },
		func() error { return b.bootConventional(ctx) },
		func() error { _, err := b.script(ctx, dir, conventionalScript, "save"); return err },
		b.editOverlay,
		step(overlayBuild, "rebuild"),
		step(payloadBuild, "rebuild", "PAYLOAD="+b.path("payload.tar.gz")),
	)
}

const conventionalISO = "conventional.iso"

func (b *bench) bootConventional(ctx context.Context) error {
	return b.boot(ctx, conventional, conventionalISO, nil)
}

func (b *bench) runLiveBuild(ctx context.Context) error {
	const dir = "live-build"
	return inOrder(
		func() error { return b.remove(dir) },
		b.editOverlay,
		func() error {
			used, err := b.script(ctx, dir, liveBuildScript, "")
			if err == nil {
				b.figures.record(liveBuild, coldBuild, used.seconds)
			}
			return err
		},
		func() error { return b.recordSize(liveBuild, isoSize, b.path(dir, "live.iso")) },
		func() error { return b.boot(ctx, liveBuild, dir+"/live.iso", nil) },
	)
}

// script runs a baseline in namespaces of its own, so that its mounts and
// processes end with it, however it ends.
func (b *bench) script(ctx context.Context, dir, script, arg string, env ...string) (usage, error) {
	if err := os.MkdirAll(b.path(dir), 0o755); err != nil {
		return usage{}, err
	}
	cmd := exec.CommandContext(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", script, dir, arg)
	cmd.Dir = b.path(dir)
	cmd.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin", "LC_ALL=C", "TMPDIR=/tmp", "PAYLOAD=",
		"SUITE="+b.suite, "MIRROR="+b.mirrorUsed, "PACKAGES="+strings.Join(b.packages, " "), "OVERLAY="+b.path("overlay"))
	cmd.Env = append(cmd.Env, env...)
	return b.measure(cmd)
}
