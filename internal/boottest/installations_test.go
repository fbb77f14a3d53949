//go:build system

package boottest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const testVersion = "v0.0.1-rc1"

func TestInstalledFromArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	host(t, "tar", "-C", dir, "--strip-components=1", "-xf", filepath.Join(dist(t), "routerd-iso-"+testVersion+"-linux-amd64.tar.gz"))
	host(t, "test", "-x", dir+"/linux_arm64/routerd-init", "-a", "-x", dir+"/linux_arm64/routerd-bootstrap")
	checkInstalled(t, filepath.Join(dir, "routerd-iso"))
}

// checkInstalled builds and boots an image with a routerd-iso outside the checkout.
func checkInstalled(t *testing.T, installed string) {
	t.Helper()
	iso := buildWith(t, installed)
	g := boot(t, vm.Options{Image: vm.Disk{Path: iso, Media: vm.HardDisk}, Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "installed")}})
	g.wantOK("installed")
	checkHealthy(g, "installed")
}

func buildWith(t *testing.T, installed string) string {
	t.Helper()
	if got := host(t, installed, "--version"); !strings.Contains(got, testVersion) {
		t.Errorf("--version prints %q, want %s", got, testVersion)
	}
	image(t) // It fills the cache.
	cmd := exec.CommandContext(t.Context(), installed, buildArgs(t, "-o", "installed.iso")...)
	cmd.Dir = t.TempDir()
	output(t, cmd)
	return filepath.Join(cmd.Dir, "installed.iso")
}

var sharedDist shared

func dist(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(runDir, "dist")
	sharedDist.need(t, "the release files", func() {
		host(t, "make", "-s", "-C", testenv.Path(t), "dist", "VERSION="+testVersion, "TARGETS=linux-amd64", "DIST="+dir)
		host(t, "env", "-C", dir, "sha256sum", "--check", "SHA256SUMS")
	})
	return dir
}

// installDeb lets dpkg install into a folder. It judges the dependencies by a
// copy of the host's database, where `make test` has met them.
func installDeb(t *testing.T) string {
	t.Helper()
	deb := filepath.Join(dist(t), "routerd-iso_0.0.1-rc1_amd64.deb")
	if depends := host(t, "dpkg-deb", "--field", deb, "Depends"); !strings.Contains(depends, "mmdebstrap") {
		t.Errorf("the package depends only on %s", depends)
	}
	root := writeFiles(t, map[string]string{"var/lib/dpkg/status": readFile(t, "/var/lib/dpkg/status"), "var/lib/dpkg/info/format": "1\n"})
	host(t, "mkdir", filepath.Join(root, "var/lib/dpkg/updates"))
	host(t, "dpkg", "--root", root, "--log", filepath.Join(root, "log"), "--force-not-root", "--force-bad-path", "--no-triggers", "--install", deb)
	return filepath.Join(root, "usr/bin/routerd-iso")
}

// installWithGo runs a plain `go install MODULE/cmd/...@VERSION`, with git told
// that the module's URL is a local repository of this checkout's files.
func installWithGo(t *testing.T) string {
	t.Helper()
	const module = "github.com/routerd-iso/routerd-iso"
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `
		git init -q --bare "$1/repo"
		git() { command git -c user.name=test -c user.email=test@invalid "$@"; }
		(export GIT_DIR="$1/repo" GIT_WORK_TREE="$2"; git add -A; git commit -qm release; git tag "$4")
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$1/repo.insteadOf" GIT_CONFIG_VALUE_0="https://$3"
		export GIT_ALLOW_PROTOCOL=file
		# The made-up release must stay out of the real module cache, which serves the dependencies.
		export GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)" GOPRIVATE="${3%/*}" GOSUMDB=off
		cd "$1"; GOMODCACHE="$1/mod" GOBIN="$1/bin" go install -modcacherw -trimpath "$3/cmd/...@$4"`,
		"sh", dir, testenv.Path(t), module, testVersion)
	cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	output(t, cmd)
	return filepath.Join(dir, "bin", "routerd-iso")
}
