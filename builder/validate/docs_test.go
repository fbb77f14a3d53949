package validate

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/medium/mediumtest"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
)

// TestExamplesInTheManual checks each fenced block that is marked as a whole file.
func TestExamplesInTheManual(t *testing.T) {
	const (
		key    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops"
		router = "{apiVersion: routerd.net/v1alpha1, kind: Router}"
	)
	// These are the files that the manual has its reader make.
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"ops.pub": key, ".ssh/id_ed25519.pub": key, "common.yaml": "#cloud-config\ntimezone: UTC\n",
		"configs/rt07/router.yaml": router, "configs/rt07/secrets/wg0.key": "k", "configs/rt08.yaml": router, "configs/edge1.yaml": router,
		"host-keys/rt07.pub": key, "branch.yaml.tmpl": router,
		"routerd-live.iso": string(mediumtest.ISO(t, "v1", "", func(files mkfs.Files) { files[imageinfo.MediumSlot] = make([]byte, imageinfo.SlotSize) })),
	})
	t.Setenv("HOME", dir)
	for _, example := range testenv.Examples(t) {
		name := "example"
		if Kind(example.Kind) == Template {
			name += ".tmpl"
		}
		r := Data(filepath.Join(dir, name), []byte(example.Text), Options{})
		problems := slices.DeleteFunc(r.Problems, func(p diag.Problem) bool {
			return p.Severity == diag.Info || p.Code == "hostname_missing"
		})
		if string(r.Kind) != example.Kind || len(problems) > 0 {
			t.Errorf("%s: the %s example is taken for %s\n%v", example.Where, example.Kind, r.Kind, problems)
		}
	}
}
