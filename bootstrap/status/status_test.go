package status

import (
	"os"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

func TestVersion1StaysAsItIs(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(stored)
	if err != nil {
		t.Fatal(err)
	}
	// Fields may be added, so each line must come again in its order, with or without a comma.
	written := strings.ReplaceAll(string(s.JSON()), ",\n", "\n")
	for line := range strings.Lines(strings.ReplaceAll(string(stored), ",\n", "\n")) {
		var found bool
		if _, written, found = strings.Cut(written, line); !found {
			t.Fatalf("%q is gone from:\n%s", line, s.JSON())
		}
	}
	const want = `routerd-bootstrap: result=degraded hostname=rt07 provider=nocloud config=cache problems=sha256_mismatch reason="the digest differs"`
	if s.Line() != want {
		t.Errorf("got %s", s.Line())
	}
	if _, err := Parse([]byte(`{"version": 2}`)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer version gave %v", err)
	}
}

func TestEmptyListsAreNotNull(t *testing.T) {
	if text := string(Status{}.JSON()); strings.Count(text, "null") != 1 || !strings.Contains(text, `"sha256": null`) {
		t.Errorf("want only the user-data's digest null:\n%s", text)
	}
}

func TestTextCannotDriveATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\nresult: ok\u009b"
	s := Status{NodeRole: hostile, Problems: diag.List{diag.Errorf("x", "%s", hostile)}}
	if text := s.Text() + s.Line(); strings.ContainsAny(text, "\x1b\r\u009b") || strings.Contains(text, "\nresult: ok") {
		t.Errorf("got %q", text)
	}
}
