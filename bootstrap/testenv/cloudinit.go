package testenv

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Python returns the distribution's interpreter, which must have those modules.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import "+strings.Join(modules, ", ")).Run() != nil {
		Missing(t, "Python with "+strings.Join(modules, ", "))
	}
	return python
}

// CloudInit asks the distribution's cloud-init about each question, and decodes
// the answers; testdata/cloud-init/ask.py describes both. The package is fetched
// and unpacked, never installed, as it would then run at the host's next boot.
func CloudInit(t testing.TB, questions, answers any) {
	t.Helper()
	python := Python(t, "yaml", "jinja2", "jsonpatch", "jsonschema", "configobj", "requests")
	dir := t.TempDir()
	run := func(stdin []byte, program string, args ...string) []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, &stderr)
		}
		return out
	}
	packages := []string{"download", "cloud-init"}
	// From version 25, Ubuntu keeps the code in a package of its own.
	if bytes.Contains(run(nil, Program(t, "apt-cache"), "depends", "cloud-init"), []byte("Depends: cloud-init-base")) {
		packages = append(packages, "cloud-init-base")
	}
	run(nil, Program(t, "apt-get"), packages...)
	debs, _ := filepath.Glob(filepath.Join(dir, "*.deb"))
	for _, deb := range debs {
		run(nil, Program(t, "dpkg-deb"), "--extract", deb, "root")
	}
	input, err := json.Marshal(questions)
	if err == nil {
		err = json.Unmarshal(run(input, python, "-B", Path(t, "testdata", "cloud-init", "ask.py")), answers)
	}
	if err != nil {
		t.Fatal(err)
	}
}
