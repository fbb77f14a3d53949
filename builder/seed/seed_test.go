package seed

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t rapid.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func drawPlatform(t *rapid.T) userdata.Platform {
	// Text that YAML, MIME or a shell would take for something else.
	awkward := rapid.OneOf(
		rapid.SampledFrom([]string{"no", "0123", "1e3", "~", "a: b", "x #y", `"a@b.example"`, "52:54:00:12:34:56", "MIME-Version: 1.0"}),
		rapid.StringMatching(`[!-~é日][ -~é日]{0,12}[!-~é日]`),
	)
	keys := rapid.Custom(func(t *rapid.T) string {
		key, _ := ssh.NewPublicKey(ed25519.PublicKey(rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "key")))
		return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + awkward.Draw(t, "comment")
	})
	return userdata.Platform{
		Hostname:       rapid.StringMatching(`no|null|0[0-9]{1,3}|1e3|[a-z]([a-z0-9-]{0,20}[a-z0-9])?`).Draw(t, "hostname"),
		AuthorizedKeys: rapid.SliceOfNDistinct(keys, 0, 3, userdata.Fingerprint).Draw(t, "keys"),
		LoginUser:      rapid.SampledFrom([]string{"", "ops", "yes"}).Draw(t, "user"),
		DisableRoot:    rapid.Bool().Draw(t, "disable root"),
		Routerd: userdata.Routerd{
			NodeRole: awkward.Draw(t, "role"),
			Pointer: userdata.Pointer{
				URL:    "https://example.net/" + rapid.StringMatching(`[a-z/]{0,9}(\?[a-z=&]{1,9})?`).Draw(t, "path"),
				SHA256: rapid.StringMatching(`[0-9e]{64}`).Draw(t, "digest"),
			},
		},
	}
}

// carriers are the ways in which a seed reaches a node.
var carriers = map[string]func(*rapid.T, *Seed) source.Places{
	"iso":  func(t *rapid.T, s *Seed) source.Places { return onDisk(t, s, ISO) },
	"vfat": func(t *rapid.T, s *Seed) source.Places { return onDisk(t, s, FAT) },
	"slot": func(t *rapid.T, s *Seed) source.Places {
		data, err := slot.Encode(s.Files, nil)
		must(t, err)
		content, err := slot.Read(bytes.NewReader(data))
		must(t, err)
		return source.Places{Embedded: content.Seed}
	},
}

func onDisk(t *rapid.T, s *Seed, format Format) source.Places {
	image, err := s.Encode(format)
	must(t, err)
	files, err := media.Open(bytes.NewReader(image))
	must(t, err)
	want(t, files.HasLabel(source.NoCloudLabel), true)
	return source.Places{NoCloud: []source.Volume{{Files: files}}}
}

func TestTheNodeReadsWhatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		platform := drawPlatform(t)
		script := "#!/bin/sh\n" + rapid.StringMatching(`([ -~é\t]{0,30}\n|--routerd-\n|\n){0,6}[a-z]?`).Draw(t, "script")
		network := []byte(rapid.SampledFrom([]string{"", "version: 2\n"}).Draw(t, "network"))
		document, problems := userdata.Parse("script", []byte(script), userdata.Options{})
		must(t, problems.Err())
		seed, problems := New(Settings{Platform: platform, Document: document, Network: network})
		must(t, problems.Err())

		for _, carry := range carriers {
			found, _ := source.Find(carry(t, seed))
			got, problems := userdata.Parse("user-data", found.UserData, userdata.Options{Mode: userdata.Node})
			must(t, append(problems, found.Problems...).Err())
			want(t, *got.Platform, platform)
			want(t, got.Config.Routerd, platform.Routerd)
			want(t, got.Config.AuthorizedKeys, platform.AuthorizedKeys)
			want(t, []string{got.Config.Hostname, string(got.Config.Scripts[0].Body), got.SHA256}, []string{platform.Hostname, script, bundle.Digest([]byte(script))})
			want(t, found.Meta, userdata.MetaData{InstanceID: seed.InstanceID, Hostname: platform.Hostname, AuthorizedKeys: platform.AuthorizedKeys})
			want(t, found.Network, network)
		}
	})
}

func TestInstanceIDFollowsTheContent(t *testing.T) {
	named := userdata.Platform{Hostname: "a"}
	ids := map[string]bool{}
	for _, s := range []Settings{{Platform: named}, {Platform: named}, {}, {Platform: named, Network: []byte("x")}, {Platform: named, VendorData: []byte("x")}} {
		seed, problems := New(s)
		must(t, problems.Err())
		ids[seed.InstanceID] = true
	}
	want(t, len(ids), 4)
}

func TestParseSize(t *testing.T) {
	for text, result := range map[string]string{
		"256M": "268435456", "1 gib": "1073741824", "20000KB": "20971520", "16777216": "16777216",
		"1.5G": "a whole number", "-1G": "a whole number", "M": "a whole number", "256": "from 16M", "99999999999T": "from 16M",
	} {
		if got := fmt.Sprint(ParseSize(text)); !strings.Contains(got, result) {
			t.Errorf("%q gives %s, want %s", text, got, result)
		}
	}
}

// keptFile unpacks a file that an earlier release wrote.
func keptFile(t *testing.T, name string) string {
	t.Helper()
	packed, err := os.ReadFile(testenv.Path(t, "testdata", "formats", name+".gz"))
	must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	data, err := io.ReadAll(r)
	must(t, err)
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestFormat1StillOpens(t *testing.T) {
	const document = "#cloud-config\nruncmd: [date]\n"
	for _, name := range []string{"seed-1.iso", "seed-1.vfat", "slot-1.iso"} {
		path := keptFile(t, name)
		report, err := Inspect(path)
		must(t, err)
		want(t, []any{report.Hostname, len(report.SSHKeys), *report.UserData.SHA256, report.UserData.Size, len(report.Problems)},
			[]any{"rt07", 1, bundle.Digest([]byte(document)), len(document), 0})

		old, err := Read(path)
		must(t, err)
		settings, err := old.Carry(true, false)
		must(t, err)
		// Only a platform part that is recognised as one gives this.
		want(t, settings.Platform.Routerd.NodeRole, "edge")
	}
}
