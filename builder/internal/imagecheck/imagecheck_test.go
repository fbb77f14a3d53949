package imagecheck

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// tree is a layer's files. Content that starts with "-> " makes a link, and with "#!" a program.
type tree map[string]string

func squash(t *testing.T, files tree) []byte {
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "layer")
	for name, content := range files {
		path := filepath.Join(dir, name)
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			testenv.Must(t, os.Symlink(target, path))
		} else if strings.HasPrefix(content, "#!") {
			testenv.Must(t, os.WriteFile(path, []byte(content), 0o755))
		} else {
			testenv.Must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	testenv.Must(t, exec.Command(testenv.Program(t, "mksquashfs"), dir, out, "-quiet", "-no-progress").Run())
	data, err := os.ReadFile(out)
	testenv.Must(t, err)
	return data
}

// newMedium is an image whose routerd accepts everything, under an overlay.
func newMedium(t *testing.T, m manifest.Manifest, overlay tree) fstest.MapFS {
	files := fstest.MapFS{imageinfo.MediumInfo: {Data: []byte(`{"format": 1, "has_routerd": true}`)}}
	m.Format, m.Distro, m.Suite, m.Files = manifest.Format, "debian", cmp.Or(m.Suite, "trixie"), map[string]digest.Sum{}
	for name, layer := range map[string]tree{
		"base": {
			"var/lib/dpkg/status": "Package: iproute2\nStatus: install ok installed\n\nPackage: chrony\nStatus: install ok installed\n\nPackage: ppp\nStatus: deinstall ok config-files\n",
			"bin":                 "-> usr/bin", "usr/bin/python3": "-> python3.13", "usr/bin/python3.13": "#!", "usr/bin/ssh": "#!", "usr/bin/aws": "-> gone",
		},
		"payload": {"usr/local/sbin/routerd": "#!/bin/sh\n", "p/provider-private-ip-inventory": "#!", "p/aws-provider-executor": "#!", "p/oci-provider-executor": "#!"},
		"overlay": overlay,
	} {
		name, data := "routerd/"+name+".squashfs", squash(t, layer)
		files[name], m.Files[name] = &fstest.MapFile{Data: data}, digest.Bytes(data)
	}
	data, err := m.Encode()
	testenv.Must(t, err)
	files[imageinfo.MediumManifest] = &fstest.MapFile{Data: data}
	return files
}

func read(t *testing.T, files fstest.MapFS, cacheDir string) *Image {
	img, err := Read(t.Context(), "x.iso", files, cacheDir)
	testenv.Must(t, err)
	t.Cleanup(img.Close)
	return img
}

// check takes resources as "Kind spec".
func check(t *testing.T, img *Image, resources ...string) diag.List {
	text := "apiVersion: routerd.net/v1alpha1\nkind: Router\nspec:\n  resources:\n"
	for _, r := range resources {
		kind, spec, _ := strings.Cut(r, " ")
		text += fmt.Sprintf("  - {kind: %s, metadata: {name: x}, spec: {%s}}\n", kind, spec)
	}
	return img.Check(t.Context(), NewConfig("router.yaml", &bundle.Bundle{Config: []byte(text)}), &userdata.Config{})
}

func wantOne(t *testing.T, problems diag.List, severity diag.Severity, reasons ...string) {
	t.Helper()
	if len(problems) != 1 || problems[0].Severity != severity {
		t.Errorf("want one %s with %q, got: %v", severity, reasons, problems)
		return
	}
	testenv.WantError(t, problems, reasons...)
}

func TestWhatAResourceLacks(t *testing.T) {
	img := read(t, newMedium(t, manifest.Manifest{}, tree{"opt/my tools/oci": "#!", "opt/plain": "text", "etc/site.pem": "text"}), t.TempDir())
	for resource, want := range map[string][]string{
		"BFD": {"program vtysh", "`features: [bfd]`", code.ProgramMissing},
		"SAMTransportProfile bgp: {bfd: {enabled: true}}":  {"`features: [bfd]`"},
		"TrafficFlowLog enabled: false":                    {"`features: [dpi]` and `packages: {add: [conntrack]}`", code.PackageMissing},
		"HealthCheck":                                      {"packages dnsutils, iputils-ping, traceroute", "[bind9-dnsutils, iputils-ping, traceroute]"},
		"VirtualAddress family: ipv4, gratuitousARP: true": {"package iputils-arping"},
		"VirtualAddress mode: vrrp":                        {"package keepalived"},
		"TailscaleNode":                                    {"from a mirror that adds what the archive of trixie lacks"},
		"NTPClient managed: true":                          {"systemd-timesyncd.service", "provider: chrony"},
		"DHCPv4ServerLeaseSync":                            {"program rsync", "{add: [rsync]}"},
		"NAT44SessionSync mode: conntrackd":                {"{add: [conntrackd]}"},
		"Plugin executable: /opt/plain":                    {"program /opt/plain", "`overlay`"},
		"Plugin executable: /p/aws-provider-executor":      {"program aws", "`features: [aws]`"},
		"Plugin executable: /p/oci-provider-executor":      {"program oci", "`overlay`"},
		"Package packages: [{os: ubuntu, names: [a]}, {os: debian, names: [chrony, ppp]}]": {"the package ppp,"},

		"SAMTransportProfile": nil, "NTPClient managed: true, provider: chrony": nil, "VirtualAddress family: ipv4": nil,
		"ControlAPI tls: {certFile: /etc/site.pem}":                                           nil,
		"DHCPv4ServerLeaseSync command: /bin/python3":                                         nil,
		"Plugin executable: /p/provider-private-ip-inventory":                                 nil,
		"Plugin executable: /p/oci-provider-executor, env: {OCI_CLI_PATH: /opt/my tools/oci}": nil,
	} {
		// What two resources lack is named once.
		if got := check(t, img, resource, resource); want != nil {
			wantOne(t, got, diag.Warning, append(want, "router.yaml:5:5")...)
		} else if got != nil {
			t.Errorf("%s: %v", resource, got)
		}
	}
}

func TestAFeatureThatTheSuiteLacksIsNotOffered(t *testing.T) {
	img := read(t, newMedium(t, manifest.Manifest{Suite: "noble"}, nil), t.TempDir())
	wantOne(t, check(t, img, "Plugin executable: /p/aws-provider-executor"), diag.Warning, "{add: [awscli]}", "archive of noble lacks")
}

func TestTheTopmostRouterdRunsAndIsCached(t *testing.T) {
	cacheDir := t.TempDir()
	files := newMedium(t, manifest.Manifest{}, tree{"usr/local/sbin/routerd": "-> /opt/routerd[2]", "opt/routerd[2]": "#!/bin/sh\necho mine >&2; exit 1"})
	wantOne(t, check(t, read(t, files, cacheDir)), diag.Error, "routerd rejects the config: mine")
	delete(files, "routerd/overlay.squashfs")
	wantOne(t, check(t, read(t, files, cacheDir)), diag.Error, "routerd rejects the config: mine")
	if got := check(t, read(t, newMedium(t, manifest.Manifest{}, nil), cacheDir)); got != nil {
		t.Errorf("another image got the cached routerd: %v", got)
	}
}

func TestADamagedLayerIsNeverRun(t *testing.T) {
	files := newMedium(t, manifest.Manifest{}, nil)
	files["routerd/payload.squashfs"].Data[100]++
	img := read(t, files, t.TempDir())
	if wantOne(t, img.Problems, diag.Error, "payload.squashfs is not what its manifest records"); img.Routerd != "" {
		t.Error("it has a routerd")
	}
}

func TestWhatCannotRunIsSaid(t *testing.T) {
	withRouterd := func(arch, program string) fstest.MapFS {
		return newMedium(t, manifest.Manifest{Arch: arch}, tree{"usr/local/sbin/routerd": program})
	}
	for reason, files := range map[string]fstest.MapFS{
		"exec format error; the image is for s390x": withRouterd("s390x", "\x7fELF"),
		"signal: illegal instruction":               withRouterd("", "#!/bin/sh\nulimit -c 0; kill -ILL $$"),
		// The kernel refuses this as it does a program on a noexec filesystem.
		"permission denied; pass a --cache-dir": withRouterd("", "#!/dev/null\n"),
		"x.iso has no routerd":                  {imageinfo.MediumInfo: {Data: []byte(`{"format": 1}`)}},
	} {
		img := read(t, files, t.TempDir())
		if wantOne(t, img.Problems, diag.Warning, reason, code.ConfigUnchecked); check(t, img) != nil {
			t.Errorf("%s: the config is blamed", reason)
		}
	}
	files := newMedium(t, manifest.Manifest{}, nil)
	wantOne(t, read(t, files, filepath.Join(os.DevNull, "cache")).Problems, diag.Warning, "cannot use the cache folder")
}
