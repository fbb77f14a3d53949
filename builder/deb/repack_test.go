package deb_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/archivetest"
	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

func TestRepackFiltersFilesAndTheirSums(t *testing.T) {
	long := "lib/modules/" + strings.Repeat("x", 120) + ".ko.zst"
	for _, compression := range []string{"none", "xz", "zstd"} {
		src := archivetest.Deb(t, "", compression, "Package: k1\nVersion: 1\nDepends: a1 (>= 1) | b1, c1:any", map[string]string{
			long: "module", "boot/vmlinuz": "kernel", "DEBIAN/md5sums": "00  " + long + "\n11  boot/vmlinuz\n",
		})
		dst := filepath.Join(t.TempDir(), "out.deb")
		var dropped strings.Builder
		stanza, err := deb.Repack(t.Context(), src, dst, deb.Filter{
			Keep:    func(name string, _ byte) bool { return name != "boot/vmlinuz" },
			Dropped: func(_ string, r io.Reader) error { _, err := io.Copy(&dropped, r); return err },
		})
		testenv.Must(t, err)
		files, err := proc.Output(proc.Command(t.Context(), "dpkg-deb", "--contents", dst))
		testenv.Must(t, err)
		sums, err := proc.Output(proc.Command(t.Context(), "dpkg-deb", "--info", dst, "md5sums"))
		testenv.Must(t, err)
		if !strings.Contains(string(files), long) || strings.Contains(string(files), "vmlinuz") || string(sums) != "00  "+long+"\n" {
			t.Errorf("%s:\n%s%s", compression, files, sums)
		}
		if got := strings.Join(stanza.Depends(), " "); got != "a1 c1" || dropped.String() != "kernel" {
			t.Errorf("%s: depends on %q, dropped %q", compression, got, &dropped)
		}
	}
}

func TestRepackQuotesDpkgsComplaint(t *testing.T) {
	testenv.Program(t, "dpkg-deb")
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.deb": strings.Repeat("<html>a portal</html>", 9)})
	_, err := deb.Repack(t.Context(), dir+"/a.deb", dir+"/b.deb", deb.Filter{})
	testenv.WantError(t, err, "not a Debian format archive")
}
