// Package testenv finds what tests need from outside the Go toolchain.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Strict reports whether a missing prerequisite fails a test instead of
// skipping it. `make test` installs every prerequisite, and turns this on.
func Strict() bool { return os.Getenv("ROUTERD_ISO_TEST_STRICT") != "" }

// Payload returns the path of routerd's release archive, as given to
// `make test PAYLOAD=`. It is empty when the tests use the stand-in.
func Payload() string { return os.Getenv("ROUTERD_ISO_TEST_PAYLOAD") }

// Missing ends a test that cannot run on this machine.
func Missing(t testing.TB, what string) {
	t.Helper()
	if Strict() {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s; `make test` provides it", what)
}

// Program returns the path of a program that the test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, "the program "+name)
	return ""
}

// Path returns the absolute path of a file in this repository.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(append([]string{dir}, elem...)...)
		}
	}
	t.Fatal("cannot find go.mod above the working directory")
	return ""
}

// OutsideData returns the path of reference data that belongs to other projects
// and so is not in this repository. The test is skipped where it is absent.
func OutsideData(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("ROUTERD_ISO_TEST_DATA")
	if dir == "" {
		dir = Path(t, "..", "shared", "data")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the reference data %s is absent; ROUTERD_ISO_TEST_DATA names its folder", name)
	}
	return path
}

// Must ends the test if a step of its setup failed.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err gives every one of the reasons.
func WantError(t testing.TB, err error, reasons ...string) {
	t.Helper()
	for _, reason := range reasons {
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got the error %v\nwant one that says %q", err, reason)
		}
	}
}

// WriteFiles writes files, given by relative path, into dir, and returns dir. One
// that starts with "#!" is executable.
func WriteFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content), mode))
	}
	return dir
}
