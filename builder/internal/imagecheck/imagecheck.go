// Package imagecheck holds router configs against the image that is to run them:
// its own routerd, its programs and its packages.
package imagecheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/internal/built"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// Image is ready to check configs, from any number of goroutines.
type Image struct {
	// Problems say what cannot be checked on this host, and why.
	Problems diag.List
	// Routerd is the path of the image's routerd, or "" if it cannot run here.
	Routerd string
	// DefaultConfig is the image's default_config, or nil.
	DefaultConfig []byte
	// Info holds the image's settings.
	Info imageinfo.Info

	// root is nil if the image has no routerd, or its layers could not be read.
	root  *root
	cache *cache.Cache
	// verdicts holds a func() error for the digest of each config.
	verdicts sync.Map
}

// Open opens an image file. cacheDir is "" for the default.
func Open(ctx context.Context, path, cacheDir string) (*Image, error) {
	file, err := built.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Medium == nil {
		return nil, fmt.Errorf("cannot check configs against %s: a tar does not boot; give the ISO or a disk image", path)
	}
	return Read(ctx, path, file.Medium, cacheDir)
}

// Read is Open for an image's files, which it does not need afterwards.
func Read(ctx context.Context, name string, medium fs.FS, cacheDir string) (*Image, error) {
	img := &Image{}
	info, err := img.readSettings(medium)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if img.Info = info; !info.HasRouterd {
		img.Problems = diag.List{unchecked("%s has no routerd, so no config is checked against it", name).WithHint("build it with --payload")}
		return img, nil
	}
	img.Problems = img.prepare(ctx, name, medium, cacheDir)
	if err := ctx.Err(); err != nil {
		img.Close()
		return nil, err
	}
	return img, nil
}

func (img *Image) readSettings(medium fs.FS) (imageinfo.Info, error) {
	data, err := source.ReadFile(medium, imageinfo.MediumInfo)
	if err != nil {
		return imageinfo.Info{}, err
	}
	if img.DefaultConfig, err = source.ReadFile(medium, imageinfo.MediumDefaultConfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return imageinfo.Info{}, err
	}
	return imageinfo.Parse(data)
}

func unchecked(format string, args ...any) diag.Problem {
	return diag.Warningf(code.ConfigUnchecked, format, args...)
}

// Close lets the cache be pruned, and Routerd with it.
func (img *Image) Close() {
	if img.cache != nil {
		img.cache.Close()
	}
}

// Config is a router.yaml that has passed routerconfig.Check, with its secrets.
type Config struct {
	bundle *bundle.Bundle
	spec   func() *routerspec.Spec
	name   string
}

// NewConfig does no work until the config is checked. Problems give name as their file.
func NewConfig(name string, b *bundle.Bundle) Config {
	return Config{bundle: b, name: name, spec: sync.OnceValue(func() *routerspec.Spec { return routerspec.Read(name, b.Config) })}
}

// Check returns routerd's objection to a config, and its Warnings.
func (img *Image) Check(ctx context.Context, c Config, node *userdata.Config) diag.List {
	return slices.Concat(img.Validate(ctx, c), img.Warnings(c, node))
}

// Warnings name the secrets, programs and packages that a node with this
// user-data would lack, and the links that would go dark.
func (img *Image) Warnings(c Config, node *userdata.Config) diag.List {
	if img.root == nil {
		return nil
	}
	kept := routerspec.Kept{Links: node.KeepLinks, SomeUplink: node.Routerd.KeepUplinkDHCP && node.Routerd.Pointer.URL != ""}
	has := func(path string) bool { return img.Has(path) || writes(node, path) }
	return slices.Concat(c.spec().MissingSecrets(c.bundle.Secrets, has), img.Lacks(c, node), c.spec().DarkLinks(kept))
}

// Has reports whether the image is known to have a file, given by its absolute path.
func (img *Image) Has(path string) bool {
	if img.root == nil {
		return false
	}
	_, found := img.root.find(path)
	return found
}

func writes(node *userdata.Config, path string) bool {
	return slices.ContainsFunc(node.WriteFiles, func(f userdata.File) bool { return f.Path == path })
}

// place puts routerd's objection at the resource that it names first.
func (c Config) place(p diag.Problem) diag.Problem {
	p.File = c.name
	for word := range strings.FieldsSeq(p.Message) {
		for _, r := range slices.Concat(c.spec().Resources, c.spec().Off) {
			if strings.HasSuffix(strings.TrimRight(word, ":;,"), "/"+r.String()) {
				return r.At(p)
			}
		}
	}
	return p
}
