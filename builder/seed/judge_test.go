package seed

import (
	"maps"
	"slices"
	"testing"

	"bytes"
	"fmt"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/internal/isojudge"
)

func TestAnotherReaderAgreesOnEveryISO(t *testing.T) {
	seed := disk.Files{UserDataFile: []byte("#cloud-config\n"), metaDataFile: nil, NetworkFile: bytes.Repeat([]byte("#"), 2048)}
	config := disk.Files{
		"router.yaml": bytes.Repeat([]byte("abc"), 3000), "secrets/Key.a.b": []byte("1"), "secrets/key.a.b": []byte("2"),
		"secrets/" + strings.Repeat("long", 15): []byte("3"), "secrets/clé 鍵": []byte("4"),
	}
	// These take a folder past one sector.
	for i := range 100 {
		config[fmt.Sprintf("routerd/hosts/router-%d.example.net/router.yaml", i)] = fmt.Append(nil, i)
	}
	for label, c := range map[string]struct {
		files  disk.Files
		encode func(Format) ([]byte, error)
	}{"cidata": {seed, (&Seed{Files: seed}).Encode}, "ROUTERD_CONFIG": {config, (&ConfigDisk{Files: config}).Encode}} {
		iso, err := c.encode(ISO)
		must(t, err)
		gotLabel, got := isojudge.Read(t, bytes.NewReader(iso))
		want(t, gotLabel, label)
		want(t, len(slices.Concat(slices.Collect(maps.Values(got))...)), len(c.files))
		for name, data := range c.files {
			if !got.Has(name, digest.Bytes(data)) {
				t.Errorf("%s: %s is missing, or has other content", label, name)
			}
		}
	}
}
