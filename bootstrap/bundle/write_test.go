package bundle

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func sample() *Bundle {
	return &Bundle{
		Config:   []byte("apiVersion: routerd.net/v1alpha1\nkind: Router\n"),
		Secrets:  []Secret{{"empty", []byte{}}, {"wg/hub.key", []byte("not a real key\n")}},
		Metadata: Metadata{Format: 1, Node: "rt07", Version: 12, Created: time.Unix(1767225600, 0)},
	}
}

func TestEncodeRepeatsAndReadsBack(t *testing.T) {
	for _, format := range []Format{Tar, TarGzip, TarZstd} {
		data, err := sample().Encode(format)
		must(t, err)
		other := sample()
		slices.Reverse(other.Secrets)
		other.Metadata.Created = other.Metadata.Created.In(time.FixedZone("", 9*3600))
		if again, _ := other.Encode(format); !bytes.Equal(data, again) {
			t.Errorf("%s depends on the order of secrets or the time zone", format)
		}
		got, err := Read(data)
		if diff := cmp.Diff(sample(), got); err != nil || diff != "" || Sniff(data) != format {
			t.Errorf("%s, sniffed as %s: %v\n%s", format, Sniff(data), err, diff)
		}
	}
}

func TestFormat1StillOpens(t *testing.T) {
	got, err := Load(testenv.Path(t, "testdata", "formats", "bundle-1.tar.zst"))
	if diff := cmp.Diff(sample(), got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestRealTarBothWays(t *testing.T) {
	testenv.Program(t, "zstd")
	work := t.TempDir()
	run := func(args ...string) []byte {
		out, err := exec.CommandContext(t.Context(), testenv.Program(t, "tar"), append([]string{"-C", work}, args...)...).Output()
		must(t, err)
		return out
	}
	ours, err := sample().Encode(TarZstd)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(work, "ours"), ours, 0o600))
	run("--zstd", "--one-top-level=site", "-xf", filepath.Join(work, "ours"))
	got, err := Load(filepath.Join(work, "site"))
	if diff := cmp.Diff(sample(), got); err != nil || diff != "" {
		t.Errorf("unpacked by tar: %v\n%s", err, diff)
	}
	for _, option := range []string{"--format=gnu", "--format=pax", "--gzip", "--zstd", "--use-compress-program=pzstd", "--use-compress-program=zstd -19 --long"} {
		got, err := Read(run(option, "-cf", "-", "./site"))
		if diff := cmp.Diff(sample(), got); err != nil || diff != "" {
			t.Errorf("tar %s: %v\n%s", option, err, diff)
		}
	}
}

func TestLoadDirRefuses(t *testing.T) {
	for reason, extra := range map[string]fstest.MapFS{
		`"secrets/a" is a link`:    {"secrets/a": {Mode: fs.ModeSymlink, Data: []byte("../router.yaml")}},
		"not a folder":             {"secrets": {}},
		"special file":             {"secrets/a": {Mode: fs.ModeNamedPipe}},
		"limit of 64 KiB":          {"metadata.json": {Data: make([]byte, maxMetadataSize+1)}},
		"larger than the limit of": {"secrets/a": {Data: make([]byte, maxKept+1)}},
	} {
		extra[ConfigName] = &fstest.MapFile{}
		_, err := LoadDir(extra)
		wantRefusal(t, err, reason)
	}
}
