//go:build system

package boottest

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// runDir holds what the tests of one run share.
var runDir string

func TestMain(m *testing.M) {
	var err error
	if runDir, err = os.MkdirTemp("", "boottest-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(runDir)
	m.Run()
}

// shared is a step that runs once, and fails every test that needs it if it failed.
type shared struct {
	once sync.Once
	done bool
}

func (s *shared) need(t *testing.T, what string, step func()) {
	t.Helper()
	s.once.Do(func() { step(); s.done = true })
	if !s.done {
		t.Fatalf("an earlier test could not make %s", what)
	}
}

var sharedPrograms, sharedStandIn, sharedSpec, sharedImage shared

// program returns the path of routerd-iso, with the guest programs beside it.
func program(t *testing.T) string {
	t.Helper()
	sharedPrograms.need(t, "the programs", func() {
		host(t, "make", "-s", "-C", testenv.Path(t), "programs", "BIN="+runDir)
	})
	return filepath.Join(runDir, "routerd-iso")
}

// standIn returns the release archive of the stand-in for routerd.
func standIn(t *testing.T) string {
	t.Helper()
	sharedStandIn.need(t, "the stand-in", func() { host(t, "make", "-s", "-C", testenv.Path(t), "stand-in", "OUT="+runDir) })
	return filepath.Join(runDir, "stand-in-routerd.tar.gz")
}

// realRouterd reports whether the images hold routerd itself, and not its stand-in.
func realRouterd() bool { return testenv.Payload() != "" }

// payload returns the release archive that the images hold.
func payload(t *testing.T) string {
	t.Helper()
	if realRouterd() {
		return testenv.Payload()
	}
	return standIn(t)
}

// target is what the tests build: Debian on a Debian host, and otherwise Ubuntu.
// ROUTERD_ISO_TEST_SUITE picks another release of that distribution.
func target() (distro, suite string) {
	distro, suite = "ubuntu", "noble"
	release, _ := os.ReadFile("/etc/os-release")
	if slices.Contains(strings.Fields(string(release)), "ID=debian") {
		distro, suite = "debian", "trixie"
	}
	return distro, cmp.Or(os.Getenv("ROUTERD_ISO_TEST_SUITE"), suite)
}

// quickSpec takes a quarter off each boot: QEMU translates a library again for each address at which
// it meets it. Tests that bring their own spec run with random addresses, as routers do.
const quickSpec = "kernel_args: [norandmaps]\n"

// buildArgs is the command line that builds the shared image, less its -o, and
// with flags that override its own.
func buildArgs(t *testing.T, flags ...string) []string {
	t.Helper()
	distro, suite := target()
	sharedSpec.need(t, "the spec", func() { testenv.WriteFiles(t, runDir, map[string]string{"shared.yaml": quickSpec}) })
	args := []string{"build", "--distro", distro, "--suite", suite, "--payload", payload(t)}
	if !slices.Contains(flags, "-f") {
		args = append(args, "-f", filepath.Join(runDir, "shared.yaml"))
	}
	if dir := os.Getenv("ROUTERD_ISO_TEST_CACHE"); dir != "" {
		args = append(args, "--cache-dir", dir)
	}
	return append(args, flags...)
}

// image returns the ISO that all tests share, and that none may change.
// ROUTERD_ISO_TEST_IMAGE names one that was built before, with the same payload.
func image(t *testing.T) string {
	t.Helper()
	if ready := os.Getenv("ROUTERD_ISO_TEST_IMAGE"); ready != "" {
		return ready
	}
	path := filepath.Join(runDir, "shared.iso")
	sharedImage.need(t, "the image", func() { cli(t, buildArgs(t, "-o", path)...) })
	return path
}

// buildImage builds a variant of the shared image, under the given file name.
func buildImage(t *testing.T, name string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	cli(t, append(buildArgs(t, flags...), "-o", path)...)
	return path
}

// cli runs routerd-iso, which must succeed, and returns its standard output.
func cli(t *testing.T, args ...string) string {
	t.Helper()
	return host(t, program(t), args...)
}

// host runs a program on the host, which must succeed, and returns its standard output.
func host(t *testing.T, name string, args ...string) string {
	t.Helper()
	return output(t, exec.CommandContext(t.Context(), testenv.Program(t, name), args...))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}
