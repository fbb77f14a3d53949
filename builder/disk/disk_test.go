package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func sample() Files {
	files := Files{
		"user-data": []byte("#cloud-config\n"), "meta-data": {}, "USER_DAT": []byte("short"),
		"Mixed-Case.Long Name-router.yaml":   []byte("mixed"),
		"openstack/latest/meta_data.json":    []byte("{}"),
		"secrets/schlüssel":                  []byte("key"),
		"secrets/" + strings.Repeat("n", 64): []byte("long"),
		"zz-last":                            bytes.Repeat([]byte("x"), 2*2048),
	}
	for i := range 40 {
		files[fmt.Sprintf("routerd/hosts/a-long-host-%d.yaml", i)] = fmt.Append(nil, i)
	}
	return files
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, write func(string, Files) ([]byte, error), label string, files Files) string {
	t.Helper()
	image, err := write(label, files)
	must(t, err)
	path := filepath.Join(t.TempDir(), "disk")
	must(t, os.WriteFile(path, image, 0o600))
	return path
}

func wantFiles(t *testing.T, path string, want Files, labels ...string) {
	t.Helper()
	d, err := Open(path, labels...)
	must(t, err)
	defer d.Close()
	got, err := ReadFiles(d)
	must(t, err)
	if diff := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestISOIsReadByOtherTools(t *testing.T) {
	path := save(t, ISO, "cidata", sample())
	wantFiles(t, path, sample())
	// blkid takes its label from Joliet's descriptor, where it must be UCS-2.
	wantText(t, run(t, "blkid", "-p", path), ` LABEL="cidata"`, `TYPE="iso9660"`, "Joliet")
	wantText(t, run(t, "isoinfo", "-f", "-i", path), "/META_DAT.;1", "/OPENSTAC/LATEST/META_DAT.JSO;1")
	for _, names := range []string{"nojoliet", "norock"} {
		dir := filepath.Join(t.TempDir(), names)
		run(t, "xorriso", "-return_with", "WARNING", "32", "-read_fs", names, "-osirrox", "on:auto_chmod_on", "-indev", path, "-extract", "/", dir)
		run(t, "chmod", "-R", "u+w", dir)
		wantFiles(t, dir, sample())
	}
}

func TestFATIsReadByOtherTools(t *testing.T) {
	for version, size := range map[string]int{"FAT12": 3000, "FAT16": 7_200_000} {
		files := sample()
		files["large"] = bytes.Repeat([]byte("0123456789"), size/10)
		path := save(t, FAT, "CIDATA", files)
		wantFiles(t, path, files)
		wantText(t, run(t, "blkid", "-p", path), ` LABEL="CIDATA"`, `LABEL_FATBOOT="CIDATA"`, version)
		if report := run(t, "fsck.vfat", "-n", path); strings.Count(report, "\n") != 2 {
			t.Errorf("fsck.vfat has remarks:\n%s", report)
		}
		dir := t.TempDir()
		run(t, "mcopy", "-s", "-i", path, "::*", dir)
		wantFiles(t, dir, files)
	}
}

func TestExt4IsCleanAndRepeats(t *testing.T) {
	options := []Ext4Options{{Label: "ROUTERD_CONFIG", Files: sample()}, {Label: "ROUTERD_STATE", Size: 24 << 20, Files: Files{}}}
	dir := t.TempDir()
	for _, opts := range options {
		path := filepath.Join(dir, opts.Label)
		must(t, WriteExt4(t.Context(), path, opts))
		wantFiles(t, path, opts.Files)
		wantText(t, run(t, "blkid", "-p", path), ` LABEL="`+opts.Label+`"`, `TYPE="ext4"`)
		// e2fsck exits 0 after some complaints, so count its lines: a banner, five passes, a summary.
		if report := run(t, "e2fsck", "-fn", path); strings.Count(report, "\n") != 7 {
			t.Errorf("e2fsck has remarks:\n%s", report)
		}
	}
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 20*time.Millisecond)))
	for _, opts := range options {
		again := filepath.Join(dir, "again")
		must(t, WriteExt4(t.Context(), again, opts))
		run(t, "cmp", again, filepath.Join(dir, opts.Label))
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	paths := rapid.StringMatching(`([a-c]{1,2}/){0,3}(abcdefgh|[_é .-]){0,4}[0-9]{1,2}(\.yaml)?`)
	sizes := rapid.SampledFrom([]int{0, 1, 2047, 2048, 2049, 9000})
	rapid.Check(t, func(t *rapid.T) {
		want := Files{}
		for path, size := range rapid.MapOf(paths, sizes).Draw(t, "files") {
			want[path] = bytes.Repeat([]byte(path), size)[:size]
		}
		for _, write := range []func(string, Files) ([]byte, error){ISO, FAT} {
			image, err := write("L", want)
			if err != nil {
				t.Fatal(err)
			}
			if again, _ := write("L", want); !bytes.Equal(image, again) {
				t.Fatal("two runs differ")
			}
			fsys, err := media.Open(bytes.NewReader(image))
			if err != nil {
				t.Fatal(err)
			}
			got, err := ReadFiles(fsys)
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.FilterValues(func(a, _ []byte) bool { return len(a) > 0 }, cmp.Comparer(bytes.Equal))); err != nil || diff != "" {
				t.Fatalf("%v (-want +got):\n%s", err, diff)
			}
		}
	})
}

func TestUnwritableNames(t *testing.T) {
	for reason, files := range map[string]Files{
		"not a plain relative path": {"../x": nil},
		`"a" is a file`:             {"a": nil, "a/b": nil},
		"folders deep":              {"1/2/3/4/5/6/7/8/9": nil},
		"longer than 103 bytes":     {strings.Repeat("n", 104): nil},
		"ignores letter case":       {"a": nil, "A": nil},
		"a name cannot hold":        {"bc:24.yaml": nil},
	} {
		_, err := FAT("L", files)
		wantText(t, fmt.Sprint(err), reason)
	}
}

func TestOpenFindsThePartitionByLabel(t *testing.T) {
	stick := make([]byte, 4<<20)
	copy(stick[510:], "\x55\xaa")
	for i, label := range []string{"PHOTOS", "ROUTERD"} {
		image, err := FAT(label, Files{"name": []byte(label)})
		must(t, err)
		entry, start := stick[446+16*i:], 2048+2560*i
		entry[4] = 0x0C
		binary.LittleEndian.PutUint32(entry[8:], uint32(start))
		binary.LittleEndian.PutUint32(entry[12:], 2560)
		copy(stick[start*512:], image)
	}
	path := filepath.Join(t.TempDir(), "stick")
	must(t, os.WriteFile(path, stick, 0o600))
	wantFiles(t, path, Files{"name": []byte("ROUTERD")}, "ROUTERD_CONFIG", "ROUTERD")
	wantFiles(t, path, Files{"name": []byte("PHOTOS")})
}

func TestOpenHandsBackAFileThatIsNoDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "text")
	for _, size := range []int{0, 100, 600, 5000, 100_000} {
		text := bytes.Repeat([]byte("#"), size)
		must(t, os.WriteFile(path, text, 0o600))
		_, err := Open(path)
		if notDisk, ok := errors.AsType[*NotDiskError](err); !ok || !errors.Is(err, media.ErrUnknown) || !bytes.Equal(notDisk.Head, text) {
			t.Errorf("%d bytes of text do not come back with: %v", size, err)
		}
	}
}
