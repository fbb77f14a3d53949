//go:build system && slow

package boottest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// The page's first block builds the default image, for which the shared one stands in.
func TestFirstRouterOfTheManual(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testenv.Must(t, os.Symlink(image(t), filepath.Join(dir, "routerd-live.iso")))
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", blocksOf(t, "first-router.md", "sh")[1])
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(program(t))+":"+os.Getenv("PATH"), "ROUTERD_ISO_ACCEL=tcg")
	if got := output(t, cmd); !strings.Contains(got, "config-disk") {
		t.Errorf("got:\n%s", got)
	}
}
