package hostkey

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestOpenSSHReadsTheKeys(t *testing.T) {
	dir := t.TempDir()
	set, err := Complete(nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := set.Install(dir); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(set.Files); i += 2 {
		// ssh-keygen also refuses a key that others can read.
		out, err := exec.CommandContext(t.Context(), testenv.Program(t, "ssh-keygen"), "-y", "-f", filepath.Join(dir, set.Files[i].Name)).Output()
		if want := set.Files[i+1].Data; err != nil || strings.TrimSpace(string(out)) != strings.TrimSpace(string(want)) {
			t.Errorf("%s: got %q, %v, want %q", set.Files[i].Name, out, err, want)
		}
	}

	kept := Installed(dir)
	kept[1].Data = kept[1].Data[:100]
	again, err := Complete(kept)
	if err != nil || again.Fingerprints[0] != set.Fingerprints[0] || again.Fingerprints[1] == set.Fingerprints[1] {
		t.Errorf("want the good key kept and the damaged one replaced: %v, then %v, %v", set.Fingerprints, again.Fingerprints, err)
	}
}
