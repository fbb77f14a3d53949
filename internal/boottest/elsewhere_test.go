//go:build system && slow

package boottest

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/archivetest"
)

func TestPackagesFromElsewhereRebuildOffline(t *testing.T) {
	t.Parallel()
	other := archivetest.New(t)
	other.AddDeb("noble/main", archivetest.Deb(t, "", "xz", "Package: routing-suite\nVersion: 10", map[string]string{"opt/suite": "from an archive"}))
	var requests atomic.Int32
	url := other.Serve(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	spec := func(key string) map[string]string {
		return map[string]string{"image.yaml": specHead() + "packages: {only: [], add: [my tool.deb]}\n" +
			"repositories: [{name: suite, url: '" + url + "', suite: noble, key: " + key + "}]\n"}
	}
	p := newProject(t, "")
	host(t, "cp", archivetest.Deb(t, "", "zstd", "Package: tool\nVersion: 1\nDepends: routing-suite", map[string]string{"opt/tool": "from a file"}), p.path("my tool.deb"))

	testenv.WriteFiles(t, p.dir, spec(archivetest.New(t).Keyring))
	p.wantFailure(p.command("lock"), "cannot trust the repository suite", "not signed with a key in")
	testenv.WriteFiles(t, p.dir, spec(other.Keyring))
	output(t, p.command("lock"))
	output(t, p.command("build", "--locked", "-o", "a.iso"))

	// Only the downloads are left, less the file's copy.
	before := requests.Load()
	host(t, "sh", "-ec", `cd "$1"; find cache -mindepth 1 -maxdepth 1 ! -name downloads -exec rm -r {} +; rm cache/downloads/$(sha256sum <'my tool.deb' | cut -c-64)`, "sh", p.dir)
	_, reused := decodeResult(t, output(t, p.inNamespaces("-n", "", "build", "--locked", "--offline", "--json", "-o", "b.iso")))
	if a, b := readFile(t, p.path("a.iso.sha256"))[:64], readFile(t, p.path("b.iso.sha256"))[:64]; a != b || reused != "" || requests.Load() != before {
		t.Errorf("the second build reused %q, and differs first in %s", reused, firstDifference(t, p.path("a.iso"), p.path("b.iso")))
	}
	base := filepath.Join(t.TempDir(), "base")
	host(t, "xorriso", "-osirrox", "on", "-indev", p.path("b.iso"), "-extract", "/routerd/base.squashfs", base)
	if got := host(t, "unsquashfs", "-cat", base, "opt/suite", "opt/tool"); got != "from an archivefrom a file" {
		t.Errorf("the image has %q", got)
	}
	for _, purl := range []string{"pkg:deb/suite/routing-suite@10", "pkg:deb/local/tool@1"} {
		if !strings.Contains(readFile(t, p.path("b.iso.spdx.json")), purl) {
			t.Errorf("the SBOM lacks %s", purl)
		}
	}
	host(t, "cp", archivetest.Deb(t, "", "zstd", "Package: tool\nVersion: 1", nil), p.path("my tool.deb"))
	p.wantFailure(p.command("build", "--locked", "-o", "out.iso"), "is stale")
}
