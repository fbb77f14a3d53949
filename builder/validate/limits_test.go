//go:build system

package validate

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// hostile returns inputs that go far past each limit, with the reason to expect.
func hostile() []struct{ text, says string } {
	const header = "#cloud-config\n"
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	zeros := gzipped(make([]byte, 64<<20))
	small := base64.StdEncoding.EncodeToString([]byte(gzipped([]byte(header + strings.Repeat("#\n", 500_000)))))
	multipart := func(part string, count int) string {
		return "Content-Type: multipart/mixed; boundary=b\n\n" + strings.Repeat("--b\n"+part+"\n", count) + "--b--\n"
	}
	nested := header
	for i := range 500 {
		nested = fmt.Sprintf("Content-Type: multipart/mixed; boundary=%d\n\n--%[1]d\n%s\n--%[1]d--", i, nested)
	}
	links := "version: 2\nethernets:\n"
	for i := range 3000 {
		links += fmt.Sprintf("  e%d: {}\n", i)
	}
	return []struct{ text, says string }{
		{header + laughs, "YAML keys and values"},
		{"name: a\n" + laughs, "YAML keys and values"},
		{"nodes: []\n" + laughs, "YAML keys and values"},
		{"kind: Router\n" + laughs, "YAML keys and values"},
		{header + "a: &a " + strings.Repeat("x", 30_000) + "\nruncmd: [" + strings.Repeat("*a,", 10_000) + "]", "aliases expand"},
		{header + "a: " + strings.Repeat("[", 60_000), "nested more than 64"},
		{header + strings.Repeat("a: 1\n", 13_000), "more problems are not shown"},
		{strings.Repeat(zeros, 16), "more than 1048576 bytes"},
		{header + strings.Repeat("#", 80<<20), "more than 1048576 bytes"},
		{header + "write_files: [&f {path: /a, encoding: gz+b64, content: " + small + "}" + strings.Repeat(",*f", 1000) + "]", "write_files to more than"},
		{multipart("Content-Transfer-Encoding: base64\n\n"+small, 3), "more than 1048576 bytes"},
		{multipart("\n#!a", 6000), "more than 100 MIME parts"},
		{nested, "nested more than 4"},
		{links, "more than 256 links"},
	}
}

// TestLimits runs the program with its memory and processor time capped.
func TestLimits(t *testing.T) {
	dir := t.TempDir()
	program, input := filepath.Join(dir, "routerd-iso"), filepath.Join(dir, "input")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, testenv.Path(t, "cmd", "routerd-iso")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	run := func(text string, status int, says string, args ...string) {
		if err := os.WriteFile(input, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append([]string{"--data=400000000", "--cpu=10", program}, append(args, input)...)
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "prlimit"), args...)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), says) {
			t.Errorf("%.60q: %v, want a refusal about %q:\n%.500s", text, cmd.ProcessState, says, out)
		}
	}
	for _, c := range hostile() {
		run(c.text, 1, c.says, "validate")
	}
	// A node parses sixteen times as much as the host does.
	for text, says := range map[string]string{
		"runcmd: [" + strings.Repeat("a,", 500_000) + "]":              "YAML keys and values",
		"runcmd:\n" + strings.Repeat("- a\n", 250_000) + "]":           "cannot parse YAML",
		"ssh_authorized_keys: [" + strings.Repeat("a,", 90_000) + "]":  "more problems are not shown",
		"ssh_authorized_keys: |\n" + strings.Repeat(" a b\n", 200_000): "cannot read the SSH public key",
	} {
		run("#cloud-config\n"+text, 0, says, "explain", "--seed")
	}
}
