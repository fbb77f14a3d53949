package lock

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/archivetest"
	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/download"
)

func noble(t *testing.T) distro.Target {
	t.Helper()
	target, err := distro.Find("", "", "")
	testenv.Must(t, err)
	return target
}

// ubuntuArchive has noble's kernel packages, and a package for each kind of pocket.
func ubuntuArchive(t *testing.T) *archivetest.Archive {
	t.Helper()
	a := archivetest.New(t)
	target := noble(t)
	for _, name := range slices.Concat(target.BasePackages(), target.SystemPackages(), target.Arch.BootPackages,
		[]string{"grub-common", "linux-firmware", "wireless-regdb", "curl", "cron", "initramfs-tools"}) {
		a.AddStanza("noble/main", "Package: "+name+"\nVersion: 1")
	}
	for place, abi := range map[string]string{"noble/main": "6.8.0-31", "noble-updates/main": "6.8.0-90"} {
		for _, stanza := range []string{
			"Package: linux-image-generic\nDepends: linux-image-ABI-generic, linux-modules-extra-ABI-generic, linux-firmware",
			"Package: linux-image-ABI-generic\nDepends: kmod, linux-modules-ABI-generic\nRecommends: initramfs-tools",
			"Package: linux-modules-ABI-generic",
			"Package: linux-modules-extra-ABI-generic\nDepends: wireless-regdb",
		} {
			a.AddStanza(place, strings.ReplaceAll(stanza+"\nVersion: ABI", "ABI", abi))
		}
	}
	a.AddStanza("noble-updates/main", "Package: linux-image-generic-hwe-24.04\nVersion: 7\nDepends: linux-firmware, linux-image-7.0.0-1-generic")
	a.AddStanza("noble-updates/main", "Package: linux-image-7.0.0-1-generic\nVersion: 7\nDepends: initramfs-tools | linux-initramfs-tool")
	a.AddStanza("noble/main", "Package: base-files\nVersion: 1\nEssential: yes")
	a.AddStanza("noble/main", "Package: gcc\nVersion: 1\nBuild-Essential: yes")
	a.AddStanza("noble/universe", "Package: pppoe\nVersion: 1\nDepends: cron")
	a.AddStanza("noble-updates/main", "Package: udev\nVersion: 2\nPhased-Update-Percentage: 0")
	a.AddStanza("noble-security/main", "Package: curl\nVersion: 1:3+fix\nSource: libcurl (3)")
	return a
}

func archiveAt(t *testing.T, url, keyring string) Archive {
	t.Helper()
	testenv.Program(t, "apt-get")
	keys, err := os.ReadFile(keyring)
	testenv.Must(t, err)
	// The odd name would break apt's configuration if it were written there.
	dir := filepath.Join(t.TempDir(), `a "b"; c`)
	return Archive{Mirrors: distro.Mirrors{Main: url, Security: url}, Keyring: keys, Gate: download.NewGate(false, nil), WorkDir: dir}
}

func versions(packages []Package) (list []string) {
	for _, p := range packages {
		list = append(list, p.Name+"="+p.Version)
	}
	return list
}

func TestResolveUbuntuShapedArchive(t *testing.T) {
	t.Parallel()
	a := ubuntuArchive(t)
	var refusals atomic.Int32
	url := a.Serve(func(w http.ResponseWriter, r *http.Request) bool {
		busy := strings.HasSuffix(r.URL.Path, "noble/main/binary-amd64/Packages") && refusals.Add(1) == 1
		if busy {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return busy
	})
	sel := Selection{Target: noble(t), Only: []string{"curl", "pppoe"}, Kernel: KernelDefault}
	l, err := Resolve(t.Context(), sel, archiveAt(t, url, a.Keyring))
	testenv.Must(t, err)

	want := strings.Fields(`apt=1 base-files=1 cron=1 curl=1:3+fix dbus=1 e2fsprogs=1 kmod=1 linux-image-6.8.0-90-generic=6.8.0-90
		linux-modules-6.8.0-90-generic=6.8.0-90 linux-modules-extra-6.8.0-90-generic=6.8.0-90 login=1 mawk=1 mount=1 netbase=1
		passwd=1 pppoe=1 systemd-sysv=1 tzdata=1 udev=2 wireless-regdb=1`)
	if diff := cmp.Diff(want, versions(l.Packages)); diff != "" {
		t.Errorf("packages (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(strings.Fields("grub-common=1 grub-efi-amd64-signed=1 grub-pc-bin=1 shim-signed=1"), versions(l.BootPackages)); diff != "" {
		t.Errorf("boot packages (-want +got):\n%s", diff)
	}
	if l.KernelVersion() != "6.8.0-90-generic" || !l.Date.Equal(a.Date) || !l.Fits(sel) {
		t.Errorf("kernel %s, date %v, fits %v", l.KernelVersion(), l.Date, l.Fits(sel))
	}
	if text, _ := l.Encode(); strings.Contains(string(text), "127.0.0.1") {
		t.Error("the lock names the mirror")
	}
	fromFolder, err := Resolve(t.Context(), sel, archiveAt(t, "file://"+a.Dir, a.Keyring))
	testenv.Must(t, err)
	if diff := cmp.Diff(l, fromFolder); diff != "" {
		t.Errorf("the same archive as a folder (-served +folder):\n%s", diff)
	}
}

func TestResolveKernelWithoutExtraModules(t *testing.T) {
	t.Parallel()
	a := ubuntuArchive(t)
	l, err := Resolve(t.Context(), Selection{Target: noble(t), Only: []string{}, Kernel: "linux-image-generic-hwe-24.04"}, archiveAt(t, a.Serve(nil), a.Keyring))
	testenv.Must(t, err)
	got := slices.DeleteFunc(versions(l.Packages), func(v string) bool { return !strings.HasPrefix(v, "linux-") && !strings.HasPrefix(v, "initramfs") })
	if !slices.Equal(got, []string{"linux-image-7.0.0-1-generic=7"}) {
		t.Errorf("got %v, want the kernel with no firmware and no initramfs tool", got)
	}
}

func TestResolveRefusals(t *testing.T) {
	t.Parallel()
	a := ubuntuArchive(t)
	url := a.Serve(nil)
	unsigned := a.Serve(func(w http.ResponseWriter, r *http.Request) bool {
		hide := strings.HasSuffix(r.URL.Path, "/InRelease")
		if hide {
			w.WriteHeader(http.StatusNotFound)
		}
		return hide
	})
	for name, c := range map[string]struct {
		sel                  Selection
		url, keyring, reason string
	}{
		"unknown package":   {Selection{Add: []string{"mtr-tiyn"}}, url, a.Keyring, "cannot find the package mtr-tiyn in ubuntu noble"},
		"pattern as a name": {Selection{Add: []string{"cur."}}, url, a.Keyring, "cannot find the package cur."},
		"unknown removal":   {Selection{Remove: []string{"corn"}}, url, a.Keyring, "cannot find the package corn in"},
		"needed removal":    {Selection{Add: []string{"pppoe"}, Remove: []string{"cron"}}, url, a.Keyring, "pppoe : Depends: cron"},
		"essential removal": {Selection{Remove: []string{"base-files"}}, url, a.Keyring, "base-files: it is Essential"},
		"unknown kernel":    {Selection{Kernel: "linux-image-9"}, url, a.Keyring, "cannot find the kernel package linux-image-9"},
		"not a kernel":      {Selection{Kernel: "curl"}, url, a.Keyring, "leads to no linux-image package"},
		"unsigned":          {Selection{}, unsigned, a.Keyring, "it is not signed with Ubuntu's key"},
		"another key":       {Selection{}, url, archivetest.New(t).Keyring, "it is not signed with Ubuntu's key"},
		"not an archive":    {Selection{}, url + "/pool", a.Keyring, "it has no dists/noble/InRelease"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.sel.Target, c.sel.Only = noble(t), []string{}
			if c.sel.Kernel == "" {
				c.sel.Kernel = KernelNone
			}
			_, err := Resolve(t.Context(), c.sel, archiveAt(t, c.url, c.keyring))
			testenv.WantError(t, err, c.reason)
		})
	}
}

func TestResolveOffline(t *testing.T) {
	t.Parallel()
	if _, err := Resolve(t.Context(), Selection{Target: noble(t)}, Archive{Gate: download.NewGate(true, nil)}); !errors.Is(err, download.ErrOffline) {
		t.Errorf("got %v", err)
	}
}

func TestEmbeddedKeyVerifiesUbuntusRealIndexes(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.FileServer(http.Dir(testenv.OutsideData(t, "ubuntu"))))
	defer server.Close()
	target := noble(t)
	// Only these two indexes are at hand. A component that is absent is passed
	// over, and the pocket's signature is still checked.
	for pocket, c := range map[string]struct{ component, date string }{
		"noble": {"restricted", "2024-04-25"}, "noble-updates": {"multiverse", "202"}, "noble-security": {"absent", "202"},
	} {
		target.Components = []string{c.component}
		a := &apt{target: target, dir: t.TempDir()}
		testenv.Must(t, a.configure(t.Context(), []distro.Pocket{{URL: server.URL, Suite: pocket}}, target.Key))
		testenv.Must(t, a.update(t.Context(), "sources.list", "the archive at "+server.URL, "it is not signed"))
		if date, err := a.newestDate(); err != nil || !strings.HasPrefix(date.String(), c.date) {
			t.Errorf("%s: date %v, %v", pocket, date, err)
		}
	}
}

func TestResolveUbuntusRealMinbase(t *testing.T) {
	t.Parallel()
	index, err := os.ReadFile(testenv.OutsideData(t, "ubuntu/noble-minbase-Packages"))
	testenv.Must(t, err)
	a := archivetest.New(t)
	want := []string{"apt", "mawk", "ubuntu-keyring"}
	for _, stanza := range deb.Stanzas(string(index)) {
		a.AddStanza("noble/main", string(stanza))
		if stanza.Field("Essential") == "yes" {
			want = append(want, stanza.Field("Package"))
		}
	}
	l, err := Resolve(t.Context(), Selection{Target: noble(t), Only: []string{}, Kernel: KernelNone}, archiveAt(t, a.Serve(nil), a.Keyring))
	testenv.Must(t, err)
	for _, name := range want {
		if !slices.ContainsFunc(l.Packages, func(p Package) bool { return p.Name == name }) {
			t.Errorf("the lock lacks %s", name)
		}
	}
}
