package validate

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
)

// Target is the image that router configs are to run on.
type Target struct {
	// Image is its path, or "" for none.
	Image string
	// CacheDir keeps what is taken out of it, and is "" for the default.
	CacheDir string
	// KeepLinks stands for routerd.keep_links, except in a fleet, which has its own.
	KeepLinks []string
	// Keys are the minisign public keys that orders are checked with, unless the image has its own.
	Keys []string
}

// Files is File for each path, and also holds every router config in them against
// the target. An error means that the image is none, or that ctx has ended.
func Files(ctx context.Context, paths []string, stdin io.Reader, opts Options, target Target) (results []*Result, err error) {
	on := onImage{ctx: ctx, Target: target}
	if target.Image != "" {
		if on.image, err = imagecheck.Open(ctx, target.Image, target.CacheDir); err != nil {
			return nil, err
		}
		defer on.image.Close()
	}
	for _, name := range paths {
		r := newResult(name, opts)
		r.on = on
		r.fail(r.path(name, stdin))
		results = append(results, r.finish())
	}
	return results, ctx.Err()
}

// onImage is a Target in use. The zero value checks nothing.
type onImage struct {
	Target
	ctx   context.Context
	image *imagecheck.Image
}

func (r *Result) fleet(data []byte) {
	r.add(fleet.Check(r.File, data, fleet.Options{BaseURL: r.opts.BaseURL, AllowSecrets: r.opts.AllowSecrets, Image: r.on.Image, CacheDir: r.on.CacheDir}))
}

// checkOnImage passes over a config whose outline is wrong, which has been reported.
func (r *Result) checkOnImage(name string, b *bundle.Bundle, node userdata.Config) {
	if r.on.image == nil || routerconfig.Check(name, b.Config).HasErrors() {
		return
	}
	node.KeepLinks = slices.Concat(node.KeepLinks, r.on.KeepLinks)
	found := slices.Concat(r.on.image.Problems, r.on.image.Check(r.on.ctx, imagecheck.NewConfig(name, b), &node))
	r.add(slices.DeleteFunc(found, func(p diag.Problem) bool { return slices.Contains(r.Problems, p) }))
}

// asDelivered names a folder's encrypted secrets as fleet delivers them.
func asDelivered(b *bundle.Bundle) *bundle.Bundle {
	plain := &bundle.Bundle{Config: b.Config}
	for _, secret := range b.Secrets {
		plain.Secrets = append(plain.Secrets, bundle.Secret{Name: strings.TrimSuffix(secret.Name, ".age"), Data: secret.Data})
	}
	return plain
}

// routerOnImage counts the secrets/ beside a router.yaml as its own.
func (r *Result) routerOnImage(data []byte) {
	b := &bundle.Bundle{Config: data}
	if r.on.image != nil && filepath.Base(r.File) == bundle.ConfigName {
		if folder, err := bundle.LoadDir(os.DirFS(filepath.Dir(r.File))); err == nil {
			b.Secrets = asDelivered(folder).Secrets
		}
	}
	r.checkOnImage(r.File, b, userdata.Config{})
}

// diskOnImage checks each config of a config disk, with the secrets that its node would take.
func (r *Result) diskOnImage(files disk.Files, node userdata.Config) {
	for name, config := range files {
		stem, hostSecrets := strings.TrimSuffix(name, path.Ext(name)), ""
		if path.Dir(name) == "routerd/hosts" {
			hostSecrets = stem + "/secrets/"
		} else if stem != "router" && stem != "routerd/router" {
			continue
		}
		if ext := path.Ext(name); r.on.image != nil && (ext == ".yaml" || ext == ".yml") {
			b := &bundle.Bundle{Config: config, Secrets: firstSecrets(files, hostSecrets, "secrets/", "routerd/secrets/")}
			r.checkOnImage(r.inner(name, config), b, node)
		}
	}
}

// firstSecrets returns the files of the first folder that has any.
func firstSecrets(files disk.Files, folders ...string) (secrets []bundle.Secret) {
	for _, folder := range folders {
		for name, data := range files {
			if inside, ok := strings.CutPrefix(name, folder); ok && folder != "" {
				secrets = append(secrets, bundle.Secret{Name: inside, Data: data})
			}
		}
		if secrets != nil {
			break
		}
	}
	return secrets
}
