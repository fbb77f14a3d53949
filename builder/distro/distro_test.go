package distro

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func find(t *testing.T, distro, suite string) Target {
	t.Helper()
	target, err := Find(distro, suite, "")
	testenv.Must(t, err)
	return target
}

func TestFind(t *testing.T) {
	for _, c := range [][3]string{{"", "", "ubuntu noble"}, {"debian", "", "debian trixie"}, {"", "bookworm", "debian bookworm"}} {
		if got := find(t, c[0], c[1]).String(); got != c[2] {
			t.Errorf("%q: got %s", c, got)
		}
	}
	_, err := Find("ubuntu", "trixie", "")
	testenv.WantError(t, err, `"ubuntu trixie"`, "debian trixie")
	_, err = Find("", "", "riscv64")
	testenv.WantError(t, err, "the choices are amd64 and arm64")
}

func TestPickMirrors(t *testing.T) {
	list := testenv.WriteFiles(t, t.TempDir(), map[string]string{"list": "# a comment\nhttps://cloud.example/d\n"}) + "/list"
	for sources, want := range map[string]Mirrors{
		"http://vpn.example/stable/debian/ bookworm\nhttp://m.example/d/ bookworm\nhttp://m.example/d/ bookworm-updates\nhttp://s.example/s/ bookworm-security\n": {"http://m.example/d", "http://s.example/s"},
		"http://vpn.example/stable/debian/ trixie\nhttp://m.example/debian/ trixie\n":                                                                             {Main: "http://m.example/debian"},
		"mirror+file:" + list + "/ trixie-updates\n":                                                                                                              {Main: "https://cloud.example/d"},
		"http://u.example/ubuntu/ noble-updates\n":                                                                                                                {},
	} {
		if got := find(t, "debian", "").pickMirrors(sources); got != want {
			t.Errorf("%sgot %v, want %v", sources, got, want)
		}
	}
}

func TestURLs(t *testing.T) {
	debian, ubuntu := find(t, "debian", ""), find(t, "", "")
	m, err := debian.Mirrors(t.Context(), Mirrors{Main: "http://m.example/d/"})
	testenv.Must(t, err)
	when := time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)
	got := slices.Concat(
		debian.PackageURLs(m, "pool/updates/a+b.deb"),
		debian.SnapshotURLs(nil, when, "p"),
		ubuntu.SnapshotURLs(nil, when, "p"),
		ubuntu.SnapshotURLs([]string{"http://old.example/"}, when, "p"))
	want := []string{
		"http://m.example/d-security/pool/updates/a%2Bb.deb", "http://m.example/d/pool/updates/a%2Bb.deb",
		"https://snapshot.ubuntu.com/ubuntu/20250601T120000Z/p", "https://snapshot.ubuntu.com/ubuntu/20250602T120000Z/p",
		"http://old.example/p",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNobleHasEveryPackageThatWeName(t *testing.T) {
	names, err := os.ReadFile(testenv.OutsideData(t, "ubuntu/noble-main-names.txt"))
	testenv.Must(t, err)
	noble, inMain := find(t, "", ""), strings.Fields(string(names))
	wanted := slices.Concat(noble.BasePackages(), noble.SystemPackages(), noble.RouterPackages(), noble.Arch.BootPackages, noble.Arch.BootTools,
		[]string{noble.DefaultKernel(), noble.KeyringPackage})
	elsewhere := slices.DeleteFunc(wanted, func(name string) bool { return slices.Contains(inMain, name) })
	if diff := cmp.Diff([]string{"pppoe", "strongswan-swanctl", "charon-systemd", "qemu-guest-agent", "traceroute", "conntrackd"}, elsewhere); diff != "" {
		t.Errorf("packages outside main, against those known to be in universe:\n%s", diff)
	}
}
