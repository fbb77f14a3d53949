package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// member is a tar entry. A regular file's content is its base name.
type member = tar.Header

func file(name string) member { return member{Name: name, Typeflag: tar.TypeReg} }
func dir(name string) member  { return member{Name: name, Typeflag: tar.TypeDir} }

func tarOf(t testing.TB, members ...member) []byte {
	t.Helper()
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, m := range members {
		var content string
		if m.Typeflag == tar.TypeReg {
			content = m.Name[strings.LastIndex(m.Name, "/")+1:]
			m.Size = int64(len(content))
		}
		must(t, w.WriteHeader(&m))
		_, err := w.Write([]byte(content))
		must(t, err)
	}
	must(t, w.Close())
	return buf.Bytes()
}

func compressed(t testing.TB, format Format, data []byte) []byte {
	t.Helper()
	data, err := format.compress(data)
	must(t, err)
	return data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	var p diag.Problem
	if !errors.As(err, &p) || p.Code != CodeInvalid || !strings.Contains(p.Error(), reason) {
		t.Errorf("got %v, want %s with %q", err, CodeInvalid, reason)
	}
}

func TestReadFindsTheBundleHoweverItWasPacked(t *testing.T) {
	want := &Bundle{Config: []byte("router.yaml"), Secrets: []Secret{{"a", []byte("a")}, {"wg/b", []byte("b")}}}
	under := func(prefix string, extra ...member) []member {
		return append(extra, file(prefix+"secrets/wg/b"), file(prefix+"router.yaml"), file(prefix+"secrets/a"))
	}
	for name, members := range map[string][]member{
		"flat":                  under(""),
		"leading dot":           under("./", dir("./")),
		"wrapped":               under("site/", dir("site/")),
		"dot and wrapped":       under("./site/", dir("./")),
		"wrapper named secrets": under("secrets/"),
		"other files":           under("", file("README"), file("old/router.yaml")),
		"macOS":                 under("site/", file("._site"), file("site/secrets/._a"), file("site/secrets/.DS_Store")),
		"git archive":           under("site/", member{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "x"}}),
	} {
		for _, format := range []Format{Tar, TarGzip, TarZstd} {
			got, err := Read(compressed(t, format, tarOf(t, members...)))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s, %s: %v\n%s", name, format, err, diff)
			}
		}
	}
}

func TestReadRefuses(t *testing.T) {
	with := func(members ...member) []byte { return tarOf(t, append(members, file("router.yaml"))...) }
	many := make([]member, maxEntries)
	for i := range many {
		many[i] = dir(fmt.Sprint(i))
	}
	_, err := Read(with(many[1:]...))
	must(t, err)
	badSum := compressed(t, TarGzip, with())
	badSum[len(badSum)-6] ^= 1
	for _, c := range []struct {
		data   []byte
		reason string
	}{
		{with(member{Name: "secrets/a", Typeflag: tar.TypeSymlink, Linkname: "b"}), "is a link"},
		{with(member{Name: "unused", Typeflag: tar.TypeLink, Linkname: "router.yaml"}), "is a link"},
		{with(member{Name: "secrets/a", Typeflag: tar.TypeChar}), "device"},
		{with(member{Name: "secrets/a", Typeflag: tar.TypeFifo}), "special file"},
		{with(file("../a")), "leaves the bundle"},
		{with(file("secrets/../../a")), "leaves the bundle"},
		{with(file("/a")), "leaves the bundle"},
		{with(file("secrets/a\nb")), "not a plain UTF-8 name"},
		{with(file(`secrets\a`)), "backslash"},
		{with(file("secrets/" + strings.Repeat("a", 256))), "too long"},
		{with(file(strings.Repeat("a/", 16) + "a")), "folders deep"},
		{with(file("./router.yaml")), "twice"},
		{with(file("router.yml")), "both router.yaml and router.yml"},
		{with(file("secrets/a"), file("secrets/a/b")), "both a file and a folder"},
		{with(file("metadata.json")), "not a JSON object"},
		{with(many...), "more than 10000 entries"},
		{tarOf(t, file("a/b/router.yaml")), "no router.yaml"},
		{tarOf(t, file("a/router.yaml"), file("b/router.yaml")), "no router.yaml"},
		{badSum, "checksum"},
		{compressed(t, TarGzip, []byte("kind: Router\n")), "not a tar archive"},
		{[]byte("PK\x03\x04rest"), "zip format"},
		{[]byte("\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"), "zstd window"},
		{make([]byte, MaxConfigSize+1), "router.yaml is larger than the limit of 4 MiB"},
		{make([]byte, MaxSize+1), "limit of 64 MiB"},
	} {
		_, err := Read(c.data)
		wantRefusal(t, err, c.reason)
	}
}

func TestACutArchiveNeverLosesASecretInSilence(t *testing.T) {
	whole := tarOf(t, file("router.yaml"), file("secrets/a"), file("secrets/b"))
	for _, format := range []Format{Tar, TarGzip, TarZstd} {
		data := compressed(t, format, whole)
		for size := range data {
			if b, err := Read(data[:size]); err == nil && Sniff(data[:size]) != Plain && len(b.Secrets) != 2 {
				t.Fatalf("%s cut at %d of %d bytes gives %d secrets", format, size, len(data), len(b.Secrets))
			}
		}
	}
}

func TestAUTF16ConfigBecomesUTF8(t *testing.T) {
	const clean = "kind: Router\n"
	wide := strings.Join(strings.Split("kind: Router\r\n", ""), "\x00") + "\x00"
	for text, want := range map[string]string{"\xff\xfe" + wide: clean, wide: clean, "kind: Router\r\n": "kind: Router\r\n"} {
		if b, err := Read([]byte(text)); err != nil || string(b.Config) != want {
			t.Errorf("%q gives %+v, %v", text, b, err)
		}
	}
}

func TestMetadata(t *testing.T) {
	for text, reason := range map[string]string{
		`{"format": 2, "version": "new"}`: "format 2",
		`{"version": "7"}`:                "version in metadata.json has the wrong type",
		`{"version": 1.5}`:                "version in metadata.json has the wrong type",
		`{"version": -1}`:                 "negative",
		`{"created": "today"}`:            "not a time",
		`[]`:                              "not a JSON object",
	} {
		_, err := parseMetadata([]byte(text))
		wantRefusal(t, err, reason)
	}
	m, err := parseMetadata([]byte("\ufeff{\"node\": \"RT07.example.net\", \"commit\": \"abc\"}\r\n"))
	must(t, err)
	for hostname, want := range map[string]bool{"rt07": true, "rt07.example.net": true, "rt07.example.org": false, "rt070": false, "": false} {
		if m.IsFor(hostname) != want {
			t.Errorf("IsFor(%q) = %t", hostname, !want)
		}
	}
}

func FuzzRead(f *testing.F) {
	full, err := sample().Encode(Tar)
	must(f, err)
	for _, format := range []Format{Tar, TarGzip, TarZstd} {
		f.Add(compressed(f, format, full))
		f.Add(compressed(f, format, tarOf(f, dir("./x/"), file("./x/router.yml"), file("./x/secrets/"+strings.Repeat("é", 60)))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := Read(withTarChecksums(data))
		if err != nil {
			wantRefusal(t, err, "")
			return
		}
		packed, err := b.Encode(Tar)
		must(t, err)
		again, err := Read(packed)
		must(t, err)
		b.Metadata.Format = metadataFormat
		if diff := cmp.Diff(b, again); diff != "" {
			t.Error(diff)
		}
	})
}

// withTarChecksums mends each header's checksum, which the fuzzer would
// otherwise never get past.
func withTarChecksums(data []byte) []byte {
	data = append([]byte{}, data...)
	for rest := data; len(rest) >= blockSize; rest = rest[blockSize:] {
		if Sniff(rest) != Tar {
			continue
		}
		copy(rest[148:], "        ")
		sum := 0
		for _, b := range rest[:blockSize] {
			sum += int(b)
		}
		copy(rest[148:], fmt.Sprintf("%06o\x00", sum))
	}
	return data
}
