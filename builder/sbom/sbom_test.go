package sbom

import (
	"bytes"
	"os"
	"slices"
	"testing"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdxlib"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/payload"
)

func TestListsPackagesAndTheModulesOfEveryProgram(t *testing.T) {
	self, err := os.Executable()
	testenv.Must(t, err)
	module := guest.Module{Path: "example.net/lib", Version: "v1.0.0+incompatible"}
	data, err := Encode(manifest.Manifest{
		Name: "live", Release: "v1", Distro: "ubuntu", Suite: "noble", Image: &manifest.Image{File: "a.iso"},
		Packages: []lock.Package{{Name: "libstdc++6", Version: "1:14", Arch: "amd64", Source: "gcc-14 (14)", Path: "p"}},
		Programs: []guest.Program{{Path: "/a", Go: "go1.26.0", Modules: []guest.Module{module}}, guest.Describe(self, "/self", "")},
		Payload:  &payload.Info{Programs: []guest.Program{{Path: "/b", Go: "go1.25.1", Modules: []guest.Module{module}}}},
	}, "v1")
	testenv.Must(t, err)
	doc, err := spdxjson.Read(bytes.NewReader(data))
	testenv.Must(t, err)
	testenv.Must(t, spdxlib.ValidateDocument(doc))
	var found []string
	for _, p := range doc.Packages {
		found = append(found, p.PackageName)
		for _, ref := range p.PackageExternalReferences {
			found = append(found, ref.Locator)
		}
	}
	for _, want := range []string{
		"pkg:deb/ubuntu/libstdc%2B%2B6@1%3A14?arch=amd64&distro=noble&upstream=gcc-14%4014",
		"pkg:golang/example.net/lib@v1.0.0%2Bincompatible", "pkg:golang/stdlib@1.25.1", "routerd", "github.com/routerd-iso/routerd-iso",
	} {
		if i := slices.Index(found, want); i < 0 || slices.Contains(found[i+1:], want) {
			t.Errorf("want %s once in %q", want, found)
		}
	}
	if doc.SPDXVersion != "SPDX-2.3" {
		t.Errorf("version %s", doc.SPDXVersion)
	}
}
