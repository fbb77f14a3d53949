// Package sbom lists an image's contents in SPDX 2.3.
package sbom

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdx"
	"github.com/spdx/tools-golang/spdx/v2/common"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
)

const unknown = "NOASSERTION"

type document struct {
	spdx.Document
	ids map[string]common.ElementID
}

// Encode returns the SBOM of the image that m describes, as JSON. m must have its Image.
func Encode(m manifest.Manifest, toolVersion string) ([]byte, error) {
	d := &document{ids: map[string]common.ElementID{}, Document: spdx.Document{
		SPDXVersion: spdx.Version, DataLicense: spdx.DataLicense, SPDXIdentifier: "DOCUMENT",
		DocumentName:      m.Name + "-" + m.Release,
		DocumentNamespace: "https://spdx.org/spdxdocs/" + m.Name + "-" + m.Image.SHA256,
		CreationInfo: &spdx.CreationInfo{
			Created:  m.Time.UTC().Format(time.RFC3339),
			Creators: []common.Creator{{CreatorType: "Tool", Creator: "routerd-iso-" + toolVersion}},
		},
	}}
	image := d.add("DOCUMENT", common.TypeRelationshipDescribe, "image", &spdx.Package{
		PackageName: m.Name, PackageVersion: m.Release, PackageFileName: m.Image.File,
		PrimaryPackagePurpose: "OPERATING-SYSTEM", PackageChecksums: checksum(m.Image.SHA256),
	})
	for _, p := range slices.Concat(m.Packages, m.BootPackages) {
		d.add(image, common.TypeRelationshipContains, "deb "+path.Join(p.Repository, p.Path), debPackage(m, p))
	}
	d.addPrograms(image, m.Programs)
	if m.Payload != nil {
		payload := d.add(image, common.TypeRelationshipContains, "payload", &spdx.Package{
			PackageName: "routerd", PackageVersion: m.Payload.Version, PrimaryPackagePurpose: "ARCHIVE", PackageChecksums: checksum(m.Payload.SHA256),
		})
		d.addPrograms(payload, m.Payload.Programs)
	}
	var out bytes.Buffer
	if err := spdxjson.Write(&d.Document, &out, spdxjson.Indent("  "), spdxjson.EscapeHTML(false)); err != nil {
		return nil, fmt.Errorf("cannot write the SBOM: %w", err)
	}
	return out.Bytes(), nil
}

// add relates parent to a package, which is listed once for each key.
func (d *document) add(parent common.ElementID, relation, key string, p *spdx.Package) common.ElementID {
	id, known := d.ids[key]
	if !known {
		id = common.ElementID("Package-" + digest.Bytes([]byte(key)).SHA256[:16])
		d.ids[key] = id
		p.PackageSPDXIdentifier, p.PackageDownloadLocation, p.IsFilesAnalyzedTagPresent = id, unknown, true
		d.Packages = append(d.Packages, p)
	}
	d.Relationships = append(d.Relationships, &spdx.Relationship{
		RefA: common.MakeDocElementID("", string(parent)), RefB: common.MakeDocElementID("", string(id)), Relationship: relation,
	})
	return id
}

func (d *document) addPrograms(parent common.ElementID, programs []guest.Program) {
	for _, program := range programs {
		id := d.add(parent, common.TypeRelationshipContains, "program "+program.Path, &spdx.Package{
			PackageName: path.Base(program.Path), PackageFileName: program.Path,
			PrimaryPackagePurpose: "APPLICATION", PackageChecksums: checksum(program.SHA256),
		})
		if program.Go == "" {
			continue
		}
		toolchain, _, _ := strings.Cut(strings.TrimPrefix(program.Go, "go"), " ")
		for _, module := range append([]guest.Module{{Path: "stdlib", Version: toolchain}}, program.Modules...) {
			purl := "pkg:golang/" + module.Path
			if module.Version != "" && module.Version != "(devel)" {
				purl += "@" + url.QueryEscape(module.Version)
			}
			d.add(id, common.TypeRelationshipStaticLink, purl, &spdx.Package{
				PackageName: module.Path, PackageVersion: module.Version, PrimaryPackagePurpose: "LIBRARY", PackageExternalReferences: reference(purl),
			})
		}
	}
}

// debPackage names the source package too: that is what advisories are filed under.
func debPackage(m manifest.Manifest, p lock.Package) *spdx.Package {
	qualifiers := url.Values{"arch": {p.Arch}, "distro": {m.Suite}}
	source, version, _ := strings.Cut(strings.TrimSuffix(p.Source, ")"), " (")
	if source != "" {
		qualifiers.Set("upstream", strings.TrimSuffix(source+"@"+version, "@"))
	}
	return &spdx.Package{
		PackageName: p.Name, PackageVersion: p.Version, PackageFileName: p.Path, PackageChecksums: checksum(p.SHA256),
		PackageSourceInfo: "built package from: " + cmp.Or(source, p.Name) + " " + cmp.Or(version, p.Version),
		PackageExternalReferences: reference(fmt.Sprintf("pkg:deb/%s/%s@%s?%s",
			cmp.Or(p.Repository, m.Distro), url.QueryEscape(p.Name), url.QueryEscape(p.Version), qualifiers.Encode())),
	}
}

func checksum(sha256 string) []common.Checksum {
	return []common.Checksum{{Algorithm: common.SHA256, Value: sha256}}
}

func reference(purl string) []*spdx.PackageExternalReference {
	return []*spdx.PackageExternalReference{{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: purl}}
}
