//go:build system

package boottest

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/lock"
)

const smallestSpec = "kernel: none\npackages: {only: []}\n"

func TestBuildRefusals(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	var requests atomic.Int32
	corrupt := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "other bytes")
	}))
	defer corrupt.Close()
	testenv.WriteFiles(t, p.dir, map[string]string{
		"arm/bin/routerd": "x", "arm/share/doc/TARGET": "linux-arm64\n", "unlocked.yaml": specHead(),
		"stale.yaml": specHead() + "packages: {add: [mtr-tiny]}\n", "stale.lock.json": readFile(t, p.path("image.lock.json")),
	})
	build := func(args ...string) []string {
		return append([]string{"build", "-o", "out.iso", "--mirror", corrupt.URL}, args...)
	}

	p.wantFailure(p.inNamespaces("-m", asNobody(""), build("-f", "unlocked.yaml")...), "user namespaces are denied", "sudo ")
	p.wantFailure(p.inNamespaces("-m", asNobody(""), build("--engine", "debootstrap")...), "cannot run debootstrap as a plain user")
	p.wantFailure(p.command(build("--locked", "-f", "unlocked.yaml")...), "unlocked.lock.json is missing")
	p.wantFailure(p.command(build("--locked", "-f", "stale.yaml")...), "stale.lock.json is stale")
	p.wantFailure(p.command(build("--offline", "-f", "unlocked.yaml")...), "--offline forbids")
	p.wantFailure(p.command(build("--offline", "--cache-dir", "empty")...), "not in the cache, and --offline")
	p.wantFailure(p.command(build("--payload", "arm")...), "another architecture", "linux-arm64")
	if n := requests.Load(); n != 0 {
		t.Errorf("%d requests were made", n)
	}
	p.wantFailure(p.command(build("--cache-dir", "empty")...), "cannot fetch the package", "the download is corrupt")
	p.wantFailure(p.command(build("--payload", corrupt.URL+"/r.tar.gz", "--payload-sha256", strings.Repeat("A", 64))...), "cannot fetch the payload", "corrupt")
	p.wantFailure(p.inNamespaces("-m", "mount -t tmpfs -o size=20m tmpfs cache/work", build()...), "no space left on device")
}

func TestFullOutputDisk(t *testing.T) {
	t.Parallel()
	image(t)
	p := &project{t, filepath.Dir(program(t))}
	dir := t.TempDir()
	cmd := p.inNamespaces("-m", "mount -t tmpfs -o size=20m tmpfs '"+dir+`'; "$@" || status=$?; ls -A '`+dir+`' | sed 's/^/routerd-iso: left /'; exit $status`,
		buildArgs(t, "--cache-dir", usualCache(t), "-o", dir+"/a.iso")...)
	p.wantFailure(cmd, "cannot write "+dir+"/a.iso: no space left on device")
}

// TestInterruptedBuilds stops a build at each step, and then lets one finish. The
// packages that the cache lacks have left the mirror, and come from a fallback.
func TestInterruptedBuilds(t *testing.T) {
	t.Parallel()
	p := newProject(t, smallestSpec)
	output(t, p.command("lock"))
	l, err := lock.Read(p.path("image.lock.json"))
	testenv.Must(t, err)
	byPath := map[string]lock.Package{}
	for _, pkg := range l.Packages[:3] {
		byPath["/old/"+pkg.Path] = pkg
		testenv.Must(t, os.WriteFile(p.path("cache/downloads/"+pkg.SHA256), []byte("damaged"), 0o644))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pkg, ok := byPath[r.URL.Path]; ok {
			http.ServeFile(w, r, downloaded(t, pkg))
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	args := []string{
		"build", "--locked", "--verbose", "--mirror", server.URL + "/now", "--fallback-mirror", server.URL + "/old",
		"--payload", "stand-in-routerd.tar.gz", "-o", "out.tar",
	}
	for _, stop := range []struct {
		at     string
		signal syscall.Signal
	}{
		{"note: using", syscall.SIGKILL}, {"s  fetch", syscall.SIGKILL}, {"I: extracting", syscall.SIGINT},
		{"Setting up", syscall.SIGKILL}, {"s  base", syscall.SIGKILL}, {"s  overlay", syscall.SIGKILL}, {"s  overlay", syscall.SIGINT},
	} {
		p.interrupt(stop.at, stop.signal, args)
	}
	output(t, p.command(args...))
	output(t, p.command("verify", "out.tar"))
	if left, _ := filepath.Glob(p.path("cache/work/*")); len(left) > 0 {
		t.Errorf("scratch files were left: %v", left)
	}
}

// interrupt signals a build when it prints at, and checks that nothing is left of it.
func (p *project) interrupt(at string, signal syscall.Signal, args []string) {
	t := p.t
	t.Helper()
	// Whatever the build starts inherits its PATH, and so can be recognised.
	marker := "/marker" + p.dir
	cmd := p.command(args...)
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH")+":"+marker)
	stderr, err := cmd.StderrPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	var said strings.Builder
	for lines, sent := bufio.NewScanner(stderr), false; lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if !sent && strings.Contains(lines.Text(), at) {
			sent = cmd.Process.Signal(signal) == nil
		}
	}
	if err := cmd.Wait(); err == nil || !strings.Contains(said.String(), at) || signal == syscall.SIGINT && !strings.HasSuffix(said.String(), "routerd-iso: interrupted\n") {
		t.Fatalf("want the build %v at %q, got %v:\n%s", signal, at, err, &said)
	}
	for deadline := time.Now().Add(10 * time.Second); len(processesWith(marker)) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%v at %q left %v running", signal, at, processesWith(marker))
		}
	}
	if mounts := readFile(t, "/proc/self/mounts"); strings.Contains(mounts, " /tmp/root") || strings.Contains(mounts, " /tmp/build") {
		t.Errorf("%v at %q left mounts:\n%s", signal, at, mounts)
	}
	p.wantNoOutput()
}

func processesWith(marker string) (found []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); strings.Contains(string(env), marker) {
			found = append(found, filepath.Dir(path))
		}
	}
	return found
}

func TestDebootstrapInstallsExactlyTheLock(t *testing.T) {
	t.Parallel()
	p := newProject(t, smallestSpec+"engine: debootstrap\n")
	output(t, p.command("lock"))
	if said := output(t, p.command("lock")); !strings.HasSuffix(said, " 0 changed\n") {
		t.Errorf("locking again says %q", said)
	}
	output(t, p.command("build", "--locked", "-o", "root.tar"))
	admin := t.TempDir()
	host(t, "tar", "-C", admin, "-xf", p.path("root.tar"), "var/lib/dpkg")
	l, err := lock.Read(p.path("image.lock.json"))
	testenv.Must(t, err)
	var want strings.Builder
	for _, pkg := range l.Packages {
		want.WriteString("ii " + pkg.Name + "=" + pkg.Version + "\n")
	}
	if got := host(t, "dpkg-query", "--admindir", admin+"/var/lib/dpkg", "-W", "-f", `${db:Status-Abbrev}${Package}=${Version}\n`); got != want.String() {
		t.Errorf("installed:\n%s\nlocked:\n%s", got, &want)
	}
}
