// Package builder turns a spec into bootable images. Build is the whole pipeline;
// each noun in it has a package below this one.
package builder

import (
	"context"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/payload"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

// Options describes a build.
type Options struct {
	Spec *spec.Spec
	// Formats defaults to the one that Output's extension names, else to the ISO.
	Formats []image.Format
	// Slots gives the disk formats the layout of an installed disk, which can be upgraded.
	Slots bool
	// Output is the image's path, or "-" for Stdout. With several formats each gets
	// its own extension. The default is NAME-RELEASE-ARCH in the working directory.
	Output string
	Stdout io.Writer
	// Locked insists on the spec's lock file. Refresh renews the cached lock of a
	// spec that has none.
	Locked, Refresh bool
	Offline         bool
	CacheDir        string
	// Time dates every file. If zero, the lock's date does.
	Time time.Time
	// SignKey, if set, signs each image.
	SignKey *sign.Key
	// ProgramDir holds routerd-init and routerd-bootstrap. The default is the
	// folder of this executable.
	ProgramDir string
	Report     *progress.Reporter
	// Log, if set, receives the output of the package installers.
	Log io.Writer
}

// Result is what a build made.
type Result struct {
	Images []Image `json:"images"`
	Layers []Layer `json:"layers"`
}

// Image is one output, and the files beside it.
type Image struct {
	Format    image.Format `json:"format"`
	Path      string       `json:"path"`
	SHA256    string       `json:"sha256"`
	Size      int64        `json:"size"`
	Checksum  string       `json:"checksum,omitempty"`
	Manifest  string       `json:"manifest,omitempty"`
	SBOM      string       `json:"sbom,omitempty"`
	Signature string       `json:"signature,omitempty"`
	// Index lets a node download only the parts of an ISO that it lacks.
	Index string `json:"index,omitempty"`
}

// Layer is one of an image's filesystems.
type Layer struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Reused is true if it came from the cache.
	Reused bool `json:"reused"`
}

// build is what the steps have found and made so far.
type build struct {
	Options
	*resolver
	// toolSums identify the host's programs in cache keys; versions does in manifests.
	toolSums        map[string]digest.Sum
	versions        map[string]string
	init, bootstrap guest.File
	trustedKeys     []string
	defaultConfig   []byte

	lock *lock.Lock

	base, payload, overlay, initramfs cache.Entry
	payloadInfo                       *payload.Info
	overlayFiles                      []layer.File
	info                              []byte
}

// Build makes the images that o describes.
func Build(ctx context.Context, o Options) (*Result, error) {
	r, err := newResolver(ctx, o.Spec, o.CacheDir, o.Offline, o.Report)
	if err != nil {
		return nil, err
	}
	defer r.cache.Close()
	b := &build{Options: o, resolver: r}
	err = inOrder(
		b.checkOptions,
		b.checkHost,
		b.findPrograms,
		b.chooseLock,
		sideBySide(b.buildPayload, b.buildBase),
		sideBySide(b.buildOverlay, b.buildInitramfs),
	)(ctx)
	if err != nil {
		return nil, err
	}
	return b.writeImages(ctx)
}

type step func(context.Context) error

func inOrder(steps ...step) step {
	return func(ctx context.Context) error {
		for _, s := range steps {
			if err := s(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

func sideBySide(steps ...step) step {
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, s := range steps {
			group.Go(func() error { return s(ctx) })
		}
		return group.Wait()
	}
}
