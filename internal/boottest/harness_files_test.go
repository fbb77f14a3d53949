//go:build system

package boottest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// writeFiles returns a new folder that holds the files, given by relative path.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// seedDisk runs `routerd-iso seed` with args, such as "cidata", "--hostname", "a".
// The guest's writes to the disk are kept, as a state disk needs.
func seedDisk(t *testing.T, args ...string) vm.Disk {
	t.Helper()
	path := filepath.Join(t.TempDir(), args[0]+".img")
	cli(t, slices.Concat([]string{"seed"}, args, []string{"-o", path})...)
	return vm.Disk{Path: path, Writes: vm.Keep}
}

// sshKey is a key pair made by ssh-keygen.
type sshKey struct {
	// path is the private key's file, and pubPath the public key's.
	path, pubPath string
	// public is the line for authorized_keys.
	public string
}

func newKey(t *testing.T) sshKey {
	t.Helper()
	path := filepath.Join(t.TempDir(), "id")
	host(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path)
	return sshKey{path, path + ".pub", strings.TrimSpace(readFile(t, path+".pub"))}
}
