// Package rootfs installs locked packages, and yields the result as a tar stream.
package rootfs

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// KernelFile is the kernel's name in Options.BootDir.
const KernelFile = "vmlinuz"

// bootOut is the folder in the tar stream that carries the boot loaders out.
const bootOut = ".boot-loaders"

// Options describes a root filesystem.
type Options struct {
	Target distro.Target
	Lock   *lock.Lock
	Engine Engine
	// Keep names the Groups that are not trimmed away.
	Keep []string
	// Hardware is "virtual" to leave out the drivers that no virtual machine needs.
	Hardware string
	Time     time.Time
	// Fetch returns the path of a verified package.
	Fetch func(context.Context, lock.Package) (string, error)
	// WorkDir is an empty folder for the local repository.
	WorkDir string
	// BootDir receives the kernel and the boot loaders.
	BootDir string
	// Log, if set, receives the installers' output.
	Log io.Writer
}

// Build installs the packages, and calls add for each entry of the result,
// parents first. Names have no leading "./".
func Build(ctx context.Context, o Options, add func(*tar.Header, io.Reader) error) error {
	r, err := newRepo(o)
	if err != nil {
		return fmt.Errorf("cannot make the local repository: %w", err)
	}
	if r.emulate, err = emulation(ctx, o.Target.Arch, o.Engine); err != nil {
		return err
	}
	if err := r.addSystem(ctx); err != nil {
		return err
	}
	lifeline, signal, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	defer signal.Close()

	// The kernel takes as long to decompress as the engine does to run.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := r.addKernel(ctx); err != nil {
			return err
		}
		_, err := signal.WriteString("\n")
		return err
	})
	group.Go(func() error { return r.install(ctx, lifeline, signal, add) })
	return group.Wait()
}

func (r *repo) install(ctx context.Context, lifeline, signal *os.File, add func(*tar.Header, io.Reader) error) error {
	cmd := sandbox(ctx, r.emulate != "", "sh", "./install.sh")
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.WorkDir, lifeline, r.Log
	cmd.Env = append(cmd.Env,
		"ENGINE="+string(r.Engine), "SUITE="+r.Lock.Suite, "ARCH="+r.Lock.Arch, "KERNEL="+r.Lock.KernelVersion(),
		"SKIP_PROGRAMS="+strings.Join(r.trim.programs, " "), "BOOT_OUT=/"+bootOut,
		"SOURCE_DATE_EPOCH="+strconv.FormatInt(r.Time.Unix(), 10), "HOME=/root", "EMULATE="+r.emulate, "HARDWARE="+r.Hardware)
	// Closing the lifeline lets the sandbox end from within, and be reaped in order.
	cmd.Cancel = signal.Close
	err := proc.Read(cmd, func(stream io.Reader) error { return r.split(stream, add) })
	var failed *proc.Error
	if errors.As(err, &failed) {
		failed.Program = string(r.Engine)
		return fmt.Errorf("cannot install the packages: %w", failed)
	}
	return err
}

// split passes the tar's entries on, but for the boot loaders.
func (r *repo) split(stream io.Reader, add func(*tar.Header, io.Reader) error) error {
	tr := tar.NewReader(bufio.NewReaderSize(stream, 256<<10))
	for entries := 0; ; entries++ {
		hdr, err := tr.Next()
		if errors.Is(err, io.EOF) && entries > 0 {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read the root filesystem: %w", err)
		}
		hdr.Name = path.Clean(hdr.Name)
		if hdr.Typeflag == tar.TypeLink {
			hdr.Linkname = path.Clean(hdr.Linkname)
		}
		switch {
		case hdr.Name == "." || hdr.Name == bootOut:
		case path.Dir(hdr.Name) == bootOut:
			err = saveFile(filepath.Join(r.BootDir, path.Base(hdr.Name)), tr)
		default:
			err = add(hdr, tr)
		}
		if err != nil {
			return err
		}
	}
}

func saveFile(path string, content io.Reader) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
