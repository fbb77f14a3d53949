package imagecheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/proc"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// The files of a cache entry, whose key starts with entryFormat.
const (
	entryFormat = 1
	rootFile    = "root.json"
	routerdFile = "routerd"
)

// The paths on a node of what is taken out of the layers.
const (
	routerdPath = "/usr/local/sbin/routerd"
	dpkgStatus  = "/var/lib/dpkg/status"
)

var errDamaged = errors.New("it is damaged")

// prepare sets what it can of img. A damaged image is an error; what only this
// host cannot do is a warning.
func (img *Image) prepare(ctx context.Context, name string, medium fs.FS, cacheDir string) diag.List {
	entry, err := img.unpack(ctx, medium, cacheDir)
	if err == nil {
		err = entry.ReadJSON(rootFile, &img.root)
	}
	switch {
	case errors.Is(err, errDamaged):
		return diag.List{diag.Errorf(code.FileUnreadable, "cannot use %s: %v", name, err).WithHint("copy or build it again")}
	case err != nil:
		return diag.List{unchecked("cannot look into %s, so no config is checked against it: %v", name, err)}
	}
	return img.adopt(ctx, name, entry.Path(routerdFile))
}

func (img *Image) unpack(ctx context.Context, medium fs.FS, cacheDir string) (cache.Entry, error) {
	m, err := readManifest(medium)
	if err == nil {
		img.cache, err = openCache(ctx, cacheDir)
	}
	if err != nil {
		return cache.Entry{}, err
	}
	var layers []string
	key := []any{entryFormat, m.Distro, m.Suite, m.Arch}
	for _, name := range early.Layers() {
		if name = path.Join(imageinfo.MediumDir, name); m.Files[name].SHA256 != "" {
			layers, key = append(layers, name), append(key, m.Files[name])
		}
	}
	return img.cache.Entry(ctx, "root", digest.Key(key...), func(dir string) error { return survey(ctx, medium, m, layers, dir) })
}

func readManifest(files fs.FS) (manifest.Manifest, error) {
	data, err := medium.ReadSmall(files, imageinfo.MediumManifest, medium.MaxManifestSize)
	if err != nil {
		return manifest.Manifest{}, err
	}
	return manifest.Parse(data)
}

func openCache(ctx context.Context, dir string) (_ *cache.Cache, err error) {
	if dir == "" {
		if dir, err = cache.DefaultDir(); err != nil {
			return nil, err
		}
	}
	return cache.Open(ctx, dir)
}

// survey fills a cache entry from the layers, lowest first.
func survey(ctx context.Context, medium fs.FS, m manifest.Manifest, layers []string, dir string) error {
	r, copies := newRoot(m), filepath.Join(dir, "layers")
	if err := os.Mkdir(copies, 0o755); err != nil {
		return err
	}
	for _, name := range layers {
		squash := filepath.Join(copies, path.Base(name))
		if err := copyLayer(medium, name, m.Files[name], squash); err != nil {
			return err
		}
		listing, err := proc.Output(proc.Command(ctx, "unsquashfs", "-lln", "-d", listedRoot, squash))
		if err != nil {
			return err
		}
		r.addLayer(path.Base(name), string(listing))
	}
	status, err := r.read(ctx, copies, dpkgStatus)
	if err != nil {
		return err
	}
	r.addPackages(string(status))
	program, err := r.read(ctx, copies, routerdPath)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, routerdFile), program, 0o755), cache.WriteJSON(dir, rootFile, r), os.RemoveAll(copies))
}

// copyLayer checks the digest, which is the cache's key and vouches for a program that is then run.
func copyLayer(medium fs.FS, name string, want digest.Sum, to string) error {
	from, err := medium.Open(name)
	if err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	defer from.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	got, err := digest.Reader(io.TeeReader(from, out))
	if err = errors.Join(err, out.Close()); err == nil && got != want {
		return fmt.Errorf("%w: %s is not what its manifest records", errDamaged, name)
	}
	return err
}

// read returns a file from the topmost layer that has it.
func (r *root) read(ctx context.Context, layerDir, name string) ([]byte, error) {
	resolved, _ := r.Links.Resolve(name)
	f, found := r.Files[resolved]
	if !found {
		return nil, fmt.Errorf("it has no %s", name)
	}
	return proc.Output(proc.Command(ctx, "unsquashfs", "-no-wildcards", "-cat", filepath.Join(layerDir, f.layer), resolved))
}
