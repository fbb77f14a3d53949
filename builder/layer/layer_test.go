package layer

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

var base = Index{
	"lib": {Link: "usr/lib"}, "usr": {Mode: 0o755}, "usr/lib": {Mode: 0o755}, "run": {Mode: 0o755},
	"var": {Mode: 0o755}, "var/run": {Link: "/run"}, "var/mail": {Mode: 0o2775, GID: 8}, "var/up": {Link: "../../../usr"},
	"loop": {Link: "loop"}, "usr/lib/os-release": {Link: "x"},
}

func TestTreeHidesNothingOfTheLowerLayer(t *testing.T) {
	tree := NewTree(base)
	for _, f := range []File{
		{Path: "lib", Dir: true, Mode: 0o700},
		{Path: "lib/new/unit", Mode: 0o644},
		{Path: "/var/run/pid", Mode: 0o600},
		{Path: "var/mail/root", Mode: 0o600},
		{Path: "var/up/../../escape", Link: "/dev/null"},
		{Path: "var/up/climb", Mode: 0o644},
		{Path: "lib/os-release", Mode: 0o644},
	} {
		testenv.Must(t, tree.Add(f))
	}
	var got []string
	for _, f := range tree.Files() {
		got = append(got, fmt.Sprintf("%s %o:%d", f.Path, f.Mode, f.GID))
	}
	want := []string{
		"escape 777:0", "run 755:0", "run/pid 600:0", "usr 755:0", "usr/climb 644:0", "usr/lib 755:0", "usr/lib/new 755:0",
		"usr/lib/new/unit 644:0", "usr/lib/os-release 644:0", "var 755:0", "var/mail 2775:8", "var/mail/root 600:0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	testenv.WantError(t, tree.Add(File{Path: "lib"}), "/lib: the image has a folder there")
	testenv.WantError(t, tree.Add(File{Path: "run/pid/x"}), "/run/pid: the image has a file there")
	testenv.WantError(t, tree.Add(File{Path: "loop/x"}), "form a loop")
}

// write makes a layer whose regular files each hold content.
func write(t *testing.T, o Options, content string, headers ...tar.Header) string {
	t.Helper()
	dir := t.TempDir()
	o.Time, o.Level = time.Unix(1e9, 0), 1
	testenv.Must(t, Write(t.Context(), dir, o, func(add AddFunc) error {
		for _, hdr := range headers {
			if hdr.Typeflag == tar.TypeReg {
				hdr.Size = int64(len(content))
			}
			if err := add(&hdr, strings.NewReader(content)); err != nil {
				return err
			}
		}
		return nil
	}))
	return dir
}

func TestSquashKeepsOwnersAndModesAndRepeats(t *testing.T) {
	testenv.Program(t, "mksquashfs")
	var images [2][]byte
	for i := range images {
		path := filepath.Join(write(t, Options{Squash: true}, "x",
			tar.Header{Typeflag: tar.TypeReg, Name: "a b\n", Mode: 0o4755, Uid: 5, Gid: 6, ModTime: time.Now().Add(time.Duration(i) * time.Hour)},
		), SquashFile)
		listing, err := proc.Output(proc.Command(t.Context(), "unsquashfs", "-lln", path))
		if got := strings.Join(strings.Fields(string(listing)), " "); err != nil || !strings.Contains(got, "-rwsr-xr-x 5/6 1 2001-09-09 01:46 squashfs-root/a b") {
			t.Errorf("%s%v", listing, err)
		}
		if strings.Count(string(listing), "2001-09-09 01:46") != 2 {
			t.Errorf("the root does not have the build's time:\n%s", listing)
		}
		images[i], _ = os.ReadFile(path)
	}
	if !bytes.Equal(images[0], images[1]) {
		t.Error("two layers of the same files differ")
	}
}

func TestMerge(t *testing.T) {
	dir, file := tar.Header{Typeflag: tar.TypeDir, Name: "d"}, func(name string) tar.Header { return tar.Header{Typeflag: tar.TypeReg, Name: name} }
	lower := write(t, Options{Tar: true}, "lower", dir, file("d/a"), tar.Header{Typeflag: tar.TypeLink, Name: "d/b", Linkname: "d/a"}, file("d/c"))
	upper := write(t, Options{Tar: true}, "upper", dir, file("d/a"))
	var merged bytes.Buffer
	testenv.Must(t, Merge(t.Context(), &merged, []string{filepath.Join(lower, TarFile), filepath.Join(upper, TarFile)}))
	var got []string
	tr := tar.NewReader(&merged)
	for hdr, err := tr.Next(); err == nil; hdr, err = tr.Next() {
		content, _ := io.ReadAll(tr)
		got = append(got, hdr.Name+"="+string(content))
	}
	if diff := cmp.Diff([]string{"d/=", "d/b=lower", "d/c=lower", "d/a=upper"}, got); diff != "" {
		t.Error(diff)
	}
}
