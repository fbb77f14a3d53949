//go:build system

package boottest

import (
	"io/fs"
	"os"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/internal/isojudge"
)

func TestAnotherReaderAgreesOnTheBootImage(t *testing.T) {
	iso, err := os.Open(image(t))
	testenv.Must(t, err)
	defer iso.Close()
	ours, err := media.Open(iso)
	testenv.Must(t, err)
	data, err := fs.ReadFile(ours, imageinfo.MediumManifest)
	testenv.Must(t, err)
	m, err := manifest.Parse(data)
	testenv.Must(t, err)

	label, got := isojudge.Read(t, iso)
	if label != imageinfo.VolumeLabel || len(m.Files) == 0 {
		t.Errorf("the label is %q, and the manifest names %d files", label, len(m.Files))
	}
	for name, sum := range m.Files {
		if !got.Has(name, sum) {
			t.Errorf("%s, with %v, is not among %v", name, sum, got)
		}
	}
}
