//go:build system

package boottest

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestRunCommand boots from a USB stick under UEFI, as a user of `run` would.
func TestRunCommand(t *testing.T) {
	t.Parallel()
	seed := seedDisk(t, "cidata", "--hostname", "from-usb")
	www := writeFiles(t, map[string]string{"greeting": "hello\n"})
	log := filepath.Join(t.TempDir(), "console.log")
	const script = `hostname; curl -fsS http://10.0.2.100/greeting http://10.0.2.100/greeting
		test -d /sys/firmware/efi && echo "$1" >&2; exit 7`
	cmd := exec.CommandContext(t.Context(), program(t), "run", image(t), "--seed", seed.Path, "--serve", www,
		"--firmware", "uefi", "--media", "usb", "--accel", "tcg", "--console-log", log, "--", "sh", "-c", script, "sh", "a  $(b)")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != 7 || stdout.String() != "from-usb\nhello\nhello\n" || stderr.String() != "a  $(b)\n" {
		t.Errorf("%v\nstdout: %s\nstderr: %s", err, &stdout, &stderr)
	}
	for _, want := range []string{"routerd-bootstrap: result=ok", "reboot: Power down"} {
		if console := readFile(t, log); !strings.Contains(console, want) {
			t.Errorf("the console lacks %q:\n%s", want, console)
		}
	}
}
