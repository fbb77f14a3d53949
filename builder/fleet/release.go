package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	imagefile "github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/internal/built"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/internal/delta"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

const imagesDir = "images"

// release is an image that orders name.
type release struct {
	path, name string
	digest.Sum
	index       []byte
	trustedKeys []string
}

// published is the image's path in www/.
func (r *release) published() string { return path.Join(imagesDir, r.SHA256+".iso") }

// release returns the image of the node's order, or nil.
func (c *checker) release() *order.Image {
	image := use(c, "image", c.Image, &c.run.releases, c.run.readRelease)
	if image == nil {
		return nil
	}
	c.checkTrust("image", imageinfo.Info{TrustedKeys: image.trustedKeys})
	return &order.Image{Object: order.Object{URL: "../" + image.published(), SHA256: image.SHA256}, Release: image.name}
}

// readRelease also notes the image for publishImages.
func (r *run) readRelease(path string) (file parsed[*release]) {
	// Only an image that is no ISO, and is refused, takes long to open.
	image, err := built.Open(context.Background(), path)
	if err != nil {
		return parsed[*release]{err: errors.Unwrap(err)}
	}
	defer image.Close()
	file.value = &release{path: path, name: image.Manifest.Release, trustedKeys: image.Manifest.Inputs.TrustedKeys}
	if file.err = checkGeneric(image); file.err == nil && !r.checkOnly {
		var index delta.Indexer
		file.value.Sum, file.err = digest.Reader(io.TeeReader(io.NewSectionReader(image.Bytes, 0, image.Size), &index))
		file.value.index = index.Index()
		file.content.add([]byte(file.value.SHA256))
		r.images.Store(file.value.SHA256, file.value)
	}
	return file
}

func checkGeneric(image *built.Image) error {
	if image.Format != imagefile.ISO {
		return fmt.Errorf("it is a %s image, and an order names an ISO", image.Format)
	}
	embedded, err := image.Medium.Open(imageinfo.MediumSlot)
	if err != nil {
		return err
	}
	defer embedded.Close()
	if _, err := slot.Read(embedded); !errors.Is(err, slot.ErrEmpty) {
		return errors.New("it holds one node's seed, which www/ would publish; name the generic image")
	}
	return nil
}

func (r *run) publishImages() error {
	for _, value := range r.images.Range {
		image := value.(*release)
		name := path.Join(fleetdir.WWW, image.published())
		if r.DryRun {
			continue
		}
		if err := r.makeFolder(path.Dir(name)); err != nil {
			return fmt.Errorf("cannot %w", err)
		}
		if err := image.publish(filepath.Join(r.Output, name)); err != nil {
			return err
		}
	}
	return nil
}

// publish writes the image and its index, unless they are there.
func (r *release) publish(path string) error {
	if index, _ := os.ReadFile(path + delta.Extension); !bytes.Equal(index, r.index) {
		if err := outfile.WriteBytes(path+delta.Extension, r.index, public); err != nil {
			return err
		}
	}
	if sum, _ := digest.File(path); sum == r.Sum {
		return nil
	}
	return outfile.Write(path, public, r.copyTo)
}

func (r *release) copyTo(w io.Writer) error {
	f, err := os.Open(r.path)
	if err != nil {
		return fmt.Errorf("cannot %w", err)
	}
	defer f.Close()
	sum, err := digest.Reader(io.TeeReader(f, w))
	if err == nil && sum != r.Sum {
		err = errors.New("it changed during the run")
	}
	if err != nil {
		return fmt.Errorf("cannot publish %s: %w", r.path, err)
	}
	return nil
}
