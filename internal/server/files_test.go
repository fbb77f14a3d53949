package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
)

func TestOnlyPublicFilesOfWWWAreServed(t *testing.T) {
	s := newSite(t, servertest.NewNode("rt07"))
	testenv.WriteFiles(t, s.dir, map[string]string{
		"www/rt07/order": "public", "www/rt07/index.html": "<script>", "www/rt07/plain.tar.zst": "SECRET", "www/rt07/.staging-1": "SECRET",
		"www/.git/config": "SECRET", "rt07/config.iso": "SECRET", "staged/rt07": "SECRET", "www-old/order": "SECRET",
	})
	www := func(name string) string { return filepath.Join(s.dir, "www", name) }
	testenv.Must(t, os.Chmod(www("rt07/plain.tar.zst"), 0o600))
	testenv.Must(t, syscall.Mkfifo(www("pipe"), 0o644))
	for name, target := range map[string]string{"up": "..", "staged": "../staged/rt07", "absolute": filepath.Join(s.dir, "rt07/config.iso"), "loop": "loop"} {
		testenv.Must(t, os.Symlink(target, www(name)))
	}
	for path := range strings.FieldsSeq(`/ /rt07 /rt07/ /rt07/order/ /manifest.json /reports.db /reports.db-wal /staged/rt07 /rt07/config.iso
		/../manifest.json /%2e%2e/reports.db /rt07/..%2f..%2fstaged/rt07 /..%5cstaged%5crt07 /../www-old/order /%2fetc/passwd /rt07/order%00
		/rt07/.staging-1 /rt07/%2estaging-1 /.git/config /up/staged/rt07 /up/reports.db /staged /absolute /loop /pipe
		/metrics /api/nodes /assets/page.js /report`) {
		if got := s.get(s.public + path); got.status != http.StatusNotFound || got.body != "404 page not found\n" {
			t.Errorf("%s: %d %q", path, got.status, got.body)
		}
	}
	for _, path := range []string{"/rt07/order", "/reports.db", "/assets/../manifest.json", "/assets/%2e%2e/page.html"} {
		if got := s.get(s.admin + path); got.status == http.StatusOK {
			t.Errorf("the admin side shows %s", path)
		}
	}
	if got := s.get(s.public + "/rt07/plain.tar.zst"); got.status != http.StatusForbidden || strings.Contains(got.body, "SECRET") {
		t.Errorf("a private file: %d %q", got.status, got.body)
	}
	wantText(t, s.logged(), "/rt07/plain.tar.zst: only its owner may read it")
	if got := s.ask(http.MethodPut, s.public+"/rt07/order", strings.NewReader("x")); got.status != http.StatusMethodNotAllowed {
		t.Errorf("PUT: %d", got.status)
	}
	testenv.Must(t, os.Chmod(www("rt07/plain.tar.zst"), 0o640))
	for path, want := range map[string]string{"/rt07/order": "public", "/rt07/index.html": "<script>", "/rt07/plain.tar.zst": "SECRET"} {
		if got := s.get(s.public + path); got.body != want || got.header.Get("Content-Type") != "application/octet-stream" {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

func TestRangesAndETags(t *testing.T) {
	s := newSite(t)
	path, address := filepath.Join(s.dir, "www/rt07/order"), s.public+"/rt07/order"
	testenv.WriteFiles(t, s.dir, map[string]string{"www/rt07/order": "version 1"})
	tag := s.get(address).header.Get("ETag")
	if got := s.get(address, "If-None-Match", tag); got.status != http.StatusNotModified {
		t.Errorf("unchanged: %+v", got)
	}
	if got := s.get(address, "Range", "bytes=8-", "If-Range", tag); got.status != http.StatusPartialContent || got.body != "1" {
		t.Errorf("a range: %+v", got)
	}
	before, err := os.Stat(path)
	testenv.Must(t, err)
	testenv.Must(t, atomicfile.Write(path, []byte("version 2"), 0o644, atomicfile.Cached))
	testenv.Must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
	for _, header := range [][]string{{"If-None-Match", tag}, {"Range", "bytes=8-", "If-Range", tag}, {"If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT"}} {
		if got := s.get(address, header...); got.body != "version 2" {
			t.Errorf("%s, after a change that kept the size and time: %+v", header[0], got)
		}
	}
}

func TestNothingOfTheServersOwnMayBeInWWW(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"www/tls/key.pem": "key"})
	servertest.WriteManifest(t, dir)
	testenv.Must(t, os.Symlink("www/tls", filepath.Join(dir, "link")))
	loop := t.TempDir()
	servertest.WriteManifest(t, loop)
	testenv.Must(t, os.Symlink(".", filepath.Join(loop, "www")))
	for _, opts := range []Options{
		{Dir: dir, Database: filepath.Join(dir, "www/reports.db")},
		{Dir: dir, Database: filepath.Join(dir, "link/reports.db")},
		{Dir: dir, CertFile: "cert.pem", KeyFile: filepath.Join(dir, "www/tls/key.pem")},
		{Dir: loop, Database: filepath.Join(dir, "reports.db")},
	} {
		_, err := Open(opts)
		testenv.WantError(t, err, "anyone could read")
	}
}
