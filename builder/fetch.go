package builder

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/payload"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

const parallelDownloads = 8

// fetched is a package that is in the cache once done is closed.
type fetched struct {
	path string
	done chan struct{}
}

// downloads lets packages be unpacked while later ones are still arriving.
type downloads map[string]*fetched

func newDownloads(packages []lock.Package) downloads {
	d := downloads{}
	for _, p := range packages {
		d[p.SHA256] = &fetched{done: make(chan struct{})}
	}
	return d
}

// wait returns a package's path. If its download fails, ctx ends.
func (d downloads) wait(ctx context.Context, p lock.Package) (string, error) {
	select {
	case <-d[p.SHA256].done:
		return d[p.SHA256].path, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// fetchPackages brings every locked package into the cache.
func (b *build) fetchPackages(ctx context.Context, d downloads) error {
	var packages []lock.Package
	var total int64
	seen := map[string]bool{}
	for _, p := range b.lock.All() {
		if !seen[p.SHA256] {
			seen[p.SHA256] = true
			packages, total = append(packages, p), total+p.Size
		}
	}
	step := b.Report.Start("fetch", total)
	defer step.End()
	var fresh atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for _, p := range packages {
		group.Go(func() error {
			path, err := b.cache.Download(p.SHA256, func(f *os.File) error {
				fresh.Add(p.Size)
				return b.fetchPackage(ctx, p, f)
			})
			if err != nil {
				return fmt.Errorf("cannot fetch the package %s %s: %w", p.Name, p.Version, err)
			}
			step.Add(p.Size)
			d[p.SHA256].path = path
			close(d[p.SHA256].done)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	step.Donef("%d packages: %s downloaded, %s cached", len(packages), progress.Bytes(fresh.Load()), progress.Bytes(total-fresh.Load()))
	return nil
}

func (b *build) fetchPackage(ctx context.Context, p lock.Package, dst *os.File) error {
	req := download.Request{SHA256: p.SHA256, Size: p.Size}
	files, others := b.selection.Files, b.selection.Repositories
	if i := slices.IndexFunc(files, func(f lock.File) bool { return f.SHA256 == p.SHA256 }); i >= 0 {
		return copyPackage(dst, files[i])
	} else if i := slices.IndexFunc(others, func(r lock.Repository) bool { return r.Name == p.Repository }); i >= 0 {
		req.URLs = b.selection.Target.PackageURLs(distro.Mirrors{Main: others[i].URL, Security: others[i].URL}, p.Path)
	} else if !b.Offline {
		mirrors, err := b.mirrors()
		if err != nil {
			return err
		}
		target := b.selection.Target
		req.URLs, req.Fallbacks = target.PackageURLs(mirrors, p.Path), target.SnapshotURLs(b.Spec.FallbackMirrors, b.lock.Date, p.Path)
	}
	return b.gate.Fetch(ctx, req, dst)
}

func copyPackage(dst *os.File, from lock.File) error {
	src, err := os.Open(from.Path)
	if err != nil {
		return err
	}
	defer src.Close()
	if _, err := io.Copy(dst, src); err != nil {
		return err
	}
	if sum, err := digest.File(dst.Name()); err != nil || sum != from.Sum {
		return cmp.Or(err, fmt.Errorf("%s has changed during the build", from.Path))
	}
	return nil
}

// openPayload finds the payload, in the cache if it comes from a URL.
func (b *build) openPayload(ctx context.Context) (*payload.Payload, error) {
	path, name := b.Spec.Payload, b.payloadName()
	want, pinned := digest.Parse(b.Spec.PayloadSHA256)
	if spec.IsURL(path) {
		var err error
		path, err = b.cache.Download(want, func(f *os.File) error {
			return b.gate.Fetch(ctx, download.Request{URLs: []string{b.Spec.Payload}, SHA256: want}, f)
		})
		if err != nil {
			return nil, fmt.Errorf("cannot fetch the payload: %w", err)
		}
	}
	p, err := payload.Open(path, name)
	if err == nil && pinned && p.SHA256 != want {
		return nil, fmt.Errorf("cannot use the payload %s: its SHA-256 is %s, not %s", name, p.SHA256, want)
	}
	return p, err
}

func (b *build) payloadName() string {
	if spec.IsURL(b.Spec.Payload) {
		return download.Redact(b.Spec.Payload)
	}
	return b.Spec.Payload
}
