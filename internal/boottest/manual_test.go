//go:build system && slow

package boottest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// readersFolder holds routerd's archive, and an image.yaml that chooses the tests' distribution and goes on with more.
func readersFolder(t *testing.T, more string) string {
	distro, suite := target()
	return writeFiles(t, map[string]string{
		"image.yaml":                 fmt.Sprintf("distro: %s\nsuite: %s\n%s%s", distro, suite, quickSpec, more),
		"routerd-linux-amd64.tar.gz": readFile(t, payload(t)),
	})
}

// follow runs a page's commands in dir, and returns what they print.
func follow(t *testing.T, dir string, blocks ...string) string {
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", strings.Join(blocks, "\n"))
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(program(t))+":"+os.Getenv("PATH"), "ROUTERD_ISO_ACCEL=tcg", "ROUTERD_ISO_CACHE_DIR="+usualCache(t))
	return output(t, cmd)
}

func TestFirstRouterOfTheManual(t *testing.T) {
	t.Parallel()
	if got := follow(t, readersFolder(t, ""), blocksOf(t, "first-router.md", "sh")...); !strings.Contains(got, "config-disk") {
		t.Errorf("got:\n%s", got)
	}
}

func TestReleaseFromCIOfTheManual(t *testing.T) {
	t.Parallel()
	archive := payload(t)
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, archive) }))
	defer releases.Close()
	dir := readersFolder(t, fmt.Sprintf("payload: %s/routerd.tar.gz\npayload_sha256: '%s'\n", releases.URL, bundle.Digest([]byte(readFile(t, archive)))))
	testenv.Must(t, os.Remove(filepath.Join(dir, "routerd-linux-amd64.tar.gz")))
	got := follow(t, dir, "routerd-iso lock", blocksOf(t, "ci.md", "sh")[0])
	if console := readFile(t, filepath.Join(dir, "console.log")); !strings.Contains(got, "ci-router") || !strings.Contains(console, "result=ok") {
		t.Errorf("got:\n%s\nand on the console:\n%s", got, console)
	}
}
