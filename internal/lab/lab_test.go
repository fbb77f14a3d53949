package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestBaseURLIsReplacedOnlyWhereThereIsOne(t *testing.T) {
	for _, tc := range []struct{ name, text, given, want string }{
		{"f.yaml", "base_url: https://config.example.net/routerd\nnodes: []", "", vm.ServerURL},
		{"f.yaml", "nodes: []", "", ""},
		{"f.yaml", "nodes: [", "", ""},
		{"f.yaml", "", "", ""},
		{"f.csv", "hostname\na", "", ""},
		{"f.csv", "hostname\na", "https://config.example.net", vm.ServerURL},
	} {
		if got := BaseURL(tc.name, []byte(tc.text), tc.given); got != tc.want {
			t.Errorf("%q with %q gives %q, want %q", tc.text, tc.given, got, tc.want)
		}
	}
}

// listening returns the folder of a lab that has one node, with no machine.
func listening(t *testing.T, hostname string) (*Dir, *Lab) {
	t.Helper()
	dir, err := NewDir()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dir.Remove)
	l := &Lab{nodes: []*node{{member: member{Hostname: hostname}}}}
	if err := l.listen(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.closers[0].Close() })
	return dir, l
}

func TestRequestsFindTheirLab(t *testing.T) {
	// This is longer than a socket's path may be.
	tmp := filepath.Join(t.TempDir(), strings.Repeat("it's long ", 12))
	if err := os.Mkdir(tmp, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", tmp)
	want := func(env, reason string) {
		t.Helper()
		t.Setenv(Env, env)
		if _, err := Send(t.Context(), Request{Action: Exec, Node: "absent"}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	first, firstLab := listening(t, "first")
	want("", "it has first")
	second, _ := listening(t, "second")
	want("", "cannot tell which lab is meant")
	want(second.Path, "it has second")

	firstLab.closers[0].Close()
	want("", "it has second")
	want(first.Path, "none is running in")
	first.Remove()
	if _, err := os.Stat(first.Path); !os.IsNotExist(err) {
		t.Errorf("the folder is still there: %v", err)
	}
}
