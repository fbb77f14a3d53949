//go:build system && slow

package sign

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// Each use of a password takes seconds and 1 GiB, by minisign's design.
func TestPasswordsWithRealMinisign(t *testing.T) {
	const password = "correct hörse"
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	minisign := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "minisign"), args...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(password+"\n"+password+"\n")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("minisign %q: %v\n%s", args, err, out)
		}
	}
	must(t, os.WriteFile(path("file"), []byte("content"), 0o600))
	t.Setenv(PasswordVariable, password)

	minisign("-G", "-p", "theirs.pub", "-s", "theirs.key")
	theirs, err := LoadKey(path("theirs.key"), Prompt)
	must(t, err)
	must(t, os.WriteFile(path("file.minisig"), theirs.Sign([]byte("content"), "file"), 0o600))
	minisign("-V", "-p", "theirs.pub", "-m", "file")
	_, err = LoadKey(path("theirs.key"), func() (string, error) { return "wrong", nil })
	wantError(t, err, "the password is wrong")

	ours, err := WritePair(PairOptions{SecretPath: path("ours.key"), PublicPath: path("ours.pub"), Password: PromptNew})
	must(t, err)
	minisign("-S", "-s", "ours.key", "-m", "file")
	signature, err := os.ReadFile(path("file.minisig"))
	must(t, err)
	must(t, Verify([]string{ours.Public()}, strings.NewReader("content"), signature))
}
