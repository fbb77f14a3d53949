//go:build system && slow

package boottest

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// TestRouterdExamples tries each Linux config in examples/ of routerd's source. One
// must draw a warning that says what to add, or run with no error that comes from the host.
func TestRouterdExamples(t *testing.T) {
	dir := os.Getenv("ROUTERD_ISO_TEST_EXAMPLES")
	if dir == "" || !realRouterd() {
		t.Skip("needs routerd's archive, and its examples in ROUTERD_ISO_TEST_EXAMPLES")
	}
	t.Parallel()
	node := checkDefaultConfig(t, image(t))
	// It would take the examples for a drift, and their faults for its config's.
	node.sh("systemctl freeze routerd-bootstrap")
	counts := map[string]int{}
	for _, name := range linuxExamples(t, dir) {
		t.Run(strings.ReplaceAll(name, "/", "-"), func(t *testing.T) {
			counts[judgeExample(&guest{Machine: node.Machine, t: t}, filepath.Join(dir, name))]++
		})
	}
	t.Log(counts)
}

func linuxExamples(t *testing.T, dir string) (names []string) {
	t.Helper()
	isRouter := regexp.MustCompile(`(?m)^kind: Router$`)
	testenv.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".yaml") && !strings.HasPrefix(name, "freebsd-") && isRouter.MatchString(readFile(t, filepath.Join(dir, name))) {
			names = append(names, name)
		}
		return err
	}))
	if len(names) == 0 {
		t.Fatalf("%s holds no config", dir)
	}
	return names
}

// judgeExample returns a few words for how a config fared.
func judgeExample(g *guest, path string) string {
	if verdict := judgeAtTheDesk(g.t, path); verdict != "" {
		return verdict
	}
	verdict := "clean"
	for line := range strings.Lines(tryConfig(g, path)) {
		reason := excuse(g.t, line)
		if reason == "" {
			g.t.Error(line)
			continue
		}
		g.t.Logf("%s: %s", reason, line)
		verdict = "with errors that are not the host's"
	}
	if g.t.Failed() {
		return "failed"
	}
	return verdict
}

// judgeAtTheDesk returns "" for a config that the image should be able to run.
func judgeAtTheDesk(t *testing.T, path string) (verdict string) {
	t.Helper()
	out, _ := exec.CommandContext(t.Context(), program(t), "validate", "--json", "--image", image(t), "--cache-dir", usualCache(t), path).Output()
	var result struct {
		Problems []struct{ Code, Severity, Message, Hint string }
	}
	testenv.Must(t, json.Unmarshal(out, &result))
	for _, p := range result.Problems {
		switch {
		case slices.Contains([]string{code.PackageMissing, code.ProgramMissing}, p.Code) && p.Hint != "":
			verdict = "warned of at the desk"
		case p.Severity != "error":
			continue
		case strings.HasPrefix(p.Message, "routerd rejects"):
			verdict = "rejected by routerd"
		case strings.Contains(readFile(t, path), "${"):
			verdict = "a template that is not yet YAML"
		default:
			t.Error("the desk refuses it")
		}
		t.Logf("%s: %s", p.Message, p.Hint)
	}
	return verdict
}

// excuse returns why an error is not the host's, or "".
func excuse(t *testing.T, failure string) string {
	t.Helper()
	for line := range strings.Lines(readFile(t, "testdata/host/excuses.txt")) {
		reason, pattern, found := strings.Cut(strings.TrimSpace(line), " | ")
		if found && regexp.MustCompile(pattern).MatchString(failure) {
			return reason
		}
	}
	return ""
}

// tryConfig gives a config the links and secrets that it names, and returns what went wrong.
func tryConfig(g *guest, path string) string {
	g.t.Helper()
	config := readFile(g.t, path)
	spec := routerspec.Read(path, []byte(config))
	script := []string{putCommand("/run/try.yaml", config), putCommand("/run/try-config.sh", readFile(g.t, "testdata/host/try-config.sh"))}
	for _, f := range spec.Files() {
		// It has to pass for a WireGuard key.
		script = append(script, putCommand(f.Path, base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))))
	}
	return g.sh(strings.Join(script, "\n") + "\nsh /run/try-config.sh " + strings.Join(spec.Links(), " "))
}
