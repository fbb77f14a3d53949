package units

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, dir := testenv.Program(t, "systemd-analyze"), t.TempDir()
	err := fs.WalkDir(FS, "system", func(name string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			return os.Mkdir(filepath.Join(dir, name), 0o755)
		}
		text, _ := FS.ReadFile(name)
		// The programs are only in an image, and verify wants them to exist.
		return os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(string(text), "/usr/local/sbin/", "/bin/true ")), 0o644)
	})
	if err != nil {
		t.Fatal(err)
	}
	verify := exec.CommandContext(t.Context(), analyze, "verify", "--man=no",
		"routerd-bootstrap.service", "routerd-bootstrap-rescue.service", "routerd.service", "live-log.service", "live-journal.service",
		"getty@tty1.service", "serial-getty@ttyS0.service")
	verify.Env = append(os.Environ(), "SYSTEMD_UNIT_PATH="+filepath.Join(dir, "system")+":")
	// An unknown setting is only a warning, so any word about these files counts.
	if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), dir) || strings.Contains(string(out), "routerd") {
		t.Errorf("%v\n%s", err, out)
	}
}
