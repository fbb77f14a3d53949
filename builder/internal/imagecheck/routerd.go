package imagecheck

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

const probeTimeout = 30 * time.Second

// adopt takes program for the image's routerd if this host can run it. Trying is
// the test, since a host may emulate another architecture.
func (img *Image) adopt(ctx context.Context, name, program string) diag.List {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := proc.Run(probe(ctx, program))
	if exit, ran := errors.AsType[*exec.ExitError](err); err == nil || ran && exit.Exited() {
		img.Routerd = program
		return nil
	}
	p := unchecked("the routerd of %s cannot run on this host, so it checks no config: %v", name, cause(err))
	switch {
	case errors.Is(err, fs.ErrPermission):
		p.Hint = "pass a --cache-dir on a filesystem that is not mounted noexec"
	case errors.Is(err, syscall.ENOEXEC) && img.root.Arch != runtime.GOARCH:
		p.Hint = "the image is for " + img.root.Arch + ": check on such a host, or install qemu-user-static"
	default:
		p.Hint = "boot a node with 'routerd-iso run' to have its config checked"
	}
	return diag.List{p}
}

// probe is not proc.Command's to look up, which would hide why the program cannot start.
func probe(ctx context.Context, program string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, "validate", "--config", os.DevNull)
	cmd.WaitDelay = time.Second
	return cmd
}

// cause leaves out the path in the cache, which says nothing to the operator.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit
	}
	return err
}

// Validate returns what routerd objects to. It runs once for each distinct config.
func (img *Image) Validate(ctx context.Context, c Config) diag.List {
	if img.Routerd == "" {
		return nil
	}
	// Only the verdict is kept, so that a large fleet's configs do not fill memory.
	verdict, _ := img.verdicts.LoadOrStore(bundle.Digest(c.bundle.Config), sync.OnceValue(func() error {
		return routerconfig.Validator{Program: img.Routerd}.Validate(ctx, c.bundle)
	}))
	if p, rejected := errors.AsType[diag.Problem](verdict.(func() error)()); rejected {
		return diag.List{c.place(p)}
	}
	return nil
}
