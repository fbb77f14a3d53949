// Package upgrade puts a new image in the idle slot of an installed disk, and gives it one boot.
// It never writes to the slot that runs, and changes the boot order last.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/delta"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/slots"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// Request names an image.
type Request struct {
	// From is a URL, or an absolute path.
	From string
	// SHA256 may be empty if a signature lies beside the image.
	SHA256 string
	// Ordered says that SHA256 comes from a signed order.
	Ordered bool
}

// Result is what Stage has done.
type Result struct {
	Slot    bootenv.Slot `json:"slot"`
	Release string       `json:"release"`
	SHA256  string       `json:"sha256"`
	Size    int64        `json:"size"`
	// Downloaded counts the index too.
	Downloaded int64 `json:"downloaded"`
}

// Node is what is being upgraded.
type Node struct {
	// Disk is the path of the whole disk.
	Disk    string
	Running bootenv.Slot
	// Image and ID describe what runs.
	Image imageinfo.Info
	ID    string
	// Patience is how long a download that makes no progress is retried.
	Patience time.Duration
}

// Stage writes and checks the image, and then calls try to change the boot order. Its error is a diag.Problem.
func (n Node) Stage(ctx context.Context, r Request, try func(*bootenv.Env)) (Result, error) {
	result, err := n.stage(ctx, r, try)
	if _, isProblem := errors.AsType[diag.Problem](err); err != nil && !isProblem {
		err = diag.Errorf(code.ImageRefused, "cannot upgrade to %s: %v", r.name(), err)
	}
	return result, err
}

// An order never names a file of the node.
func (r Request) isURL() bool { return r.Ordered || !filepath.IsAbs(r.From) }

func (r Request) name() string {
	if r.isURL() {
		return fetch.Redact(r.From)
	}
	return r.From
}

func (n Node) stage(ctx context.Context, r Request, try func(*bootenv.Env)) (result Result, err error) {
	proof, err := n.proofFor(ctx, r)
	if err != nil {
		return result, err
	}
	disk, err := os.OpenFile(n.Disk, os.O_RDWR, 0)
	if err != nil {
		return result, err
	}
	defer disk.Close()
	layout, installed := slots.Read(disk)
	if !installed {
		return result, fmt.Errorf("%s no longer has the partitions of an installed disk", n.Disk)
	}
	idle, copyIn := newIdleSlot(disk, layout, n.Running), proof.copyFile
	if r.isURL() {
		copyIn = n.download
	}
	if result, err = copyIn(ctx, r, idle); err != nil {
		return result, err
	}
	if err := slots.Flush(disk); err != nil {
		return result, err
	}
	iso := io.NewSectionReader(idle, 0, result.Size)
	if result.SHA256, err = proof.check(iso); err != nil {
		return result, err
	}
	manifest, err := inspect(iso)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return result, err
	}
	result.Slot, result.Release = n.Running.Other(), manifest.Release
	if r.Ordered && manifest.ID == n.ID {
		// The node was installed from this image in another form, and so did not know its digest.
		try = func(env *bootenv.Env) { *env.Digest(n.Running) = result.SHA256 }
	}
	return result, bootenv.Update(disk, func(env *bootenv.Env) {
		*env.Digest(result.Slot) = result.SHA256
		try(env)
	})
}

// copyFile checks the file first, so that a wrong one does not cost the image in the idle slot.
func (p proof) copyFile(_ context.Context, r Request, idle *idleSlot) (Result, error) {
	// Opening a named pipe would wait for ever.
	info, err := os.Stat(r.From)
	if err != nil || !info.Mode().IsRegular() {
		return Result{}, cmp.Or(errors.Unwrap(err), errors.New("it is not a file"))
	}
	if err := idle.layout.Fits(info.Size()); err != nil {
		return Result{}, err
	}
	f, err := os.Open(r.From)
	if err != nil {
		return Result{}, errors.Unwrap(err)
	}
	defer f.Close()
	if _, err := p.check(io.NewSectionReader(f, 0, info.Size())); err != nil {
		return Result{}, err
	} else if _, err := inspect(io.NewSectionReader(f, 0, info.Size())); err != nil {
		return Result{}, err
	}
	size, err := io.CopyBuffer(io.NewOffsetWriter(idle, 0), io.LimitReader(f, info.Size()), make([]byte, 1<<20))
	return Result{Size: size}, err
}

func (n Node) download(ctx context.Context, r Request, idle *idleSlot) (Result, error) {
	running := idle.layout.Slot(n.Running).Of(idle.disk)
	if volume, _ := medium.ReadVolume(running); volume.Size > 0 {
		running = io.NewSectionReader(running, 0, min(volume.Size, running.Size()))
	}
	got, err := delta.Download{
		Client: web.Client{Redirect: web.Follow, Stall: time.Minute, MinProgress: 16 << 10, Header: http.Header{"User-Agent": {"routerd-bootstrap"}}},
		Retry:  web.Retry{Pause: n.Patience / 80, MaxPause: n.Patience / 8, Patience: n.Patience},
		URL:    r.From, Have: []*io.SectionReader{running}, To: idle, Capacity: idle.Size(),
	}.Run(ctx)
	if tooBig, ok := errors.AsType[delta.TooBigError](err); ok {
		err = cmp.Or(idle.layout.Fits(tooBig.Size), err)
	} else if err != nil {
		err = diag.Errorf(code.FetchFailed, "%s: %v", r.name(), err)
	}
	return Result{Size: got.Size, Downloaded: got.Downloaded}, err
}

// inspect returns the manifest of an ISO that this node can boot from a slot.
func inspect(iso *io.SectionReader) (m medium.Manifest, err error) {
	if volume, err := medium.ReadVolume(iso); err != nil || !volume.Is("") {
		return m, cmp.Or(err, errors.New("it is not an ISO from routerd-iso"))
	}
	files, err := media.Open(iso)
	if err != nil {
		return m, err
	}
	switch m, err = medium.Whole(files); {
	case err != nil:
		return m, err
	case m.Arch != runtime.GOARCH:
		return m, fmt.Errorf("it is for %.16q, and this node is %s", m.Arch, runtime.GOARCH)
	case m.Files[medium.SlotScript].SHA256 == "":
		return m, errors.New("it was built by a release that cannot boot from a slot; build it again")
	}
	return m, nil
}
