//go:build system && slow

package boottest

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/upgrade"
)

// Each firmware boots the disk, and each of UEFI's two gives an image its one boot.
func TestUpgradeAndGoBack(t *testing.T) {
	t.Parallel()
	n, key, before := installFromCD(t, vm.UEFI)
	n.sh(`mount /dev/vda5 /mnt; echo leases >/mnt/kept; umount /mnt; echo y | routerd-bootstrap install /dev/vda | grep 'state is kept'`)
	edited := n.publish("edited", map[string]string{"etc/motd": "An edit.\n"})
	n.powerOn(vm.UEFI)
	n.wantItself(key, before, "b")
	if got := n.upgrade(edited); got.Downloaded > got.Size*6/1000 {
		t.Errorf("an overlay edit costs more than 0.6%%")
	}

	n.powerOn(vm.Secure)
	n.wantItself(key, before, "a")
	n.want("dmesg | grep -o -m1 'Secure boot enabled'; cat /etc/motd /var/lib/routerd/kept", "Secure boot enabled\nAn edit.\nleases")
	n.want("pgrep -fc '^@routerd-trial' || true; cat /proc/sys/kernel/panic_on_oops", "0\n0")
	n.rebootBy("rollback --image")
	n.nextVerdict()
	n.wantItself(key, before, "b")
	n.want("cat /etc/routerd-live-version /var/lib/routerd/kept", before.Image.Release+"\nleases")
}

func TestBadImagesAreLeftUnaided(t *testing.T) {
	t.Parallel()
	n := newInstalledNode(t, "faults")
	spec := writeFiles(t, map[string]string{"image.yaml": "kernel_args: [rdinit=/missing, panic=0]\n"})
	cases := []struct{ upgrade, console, reason string }{
		{n.publish("panics", nil, "-f", spec+"/image.yaml"), "Kernel panic", "crashed, hung or lost power"},
		{n.publish("hangs", map[string]string{"usr/lib/systemd/systemd": "#!/bin/sh\nexec sleep infinity\n"}) + " --prove-within 1m", "was not proven within 1m0s", "crashed, hung or lost power"},
		{n.publish("fails", failingRouterd), "reboot: ", "this release is broken"},
	}
	n.powerOn(vm.BIOS)
	before := n.wantOK("faults")
	n.want("grep -o 'routerd.console=[a-z]*' /proc/cmdline | tail -n 1", "routerd.console=locked")
	for _, c := range cases {
		n.rebootBy("upgrade --reboot " + c.upgrade)
		n.expect("reboot: ")
		n.expect(c.console)
		n.expect("routerd-bootstrap: result=")
		s := n.status()
		if n.wantSlot(s, "a", status.Degraded); !s.Problems.Has(code.ImageRolledBack) || !strings.Contains(s.Text(), c.reason) || !slices.Equal(s.HostKeys, before.HostKeys) {
			t.Fatalf("want image_rolled_back with %q, got:\n%s", c.reason, s.Text())
		}
		t.Log(s.Line())
	}
	n.wantSlot(n.ask("refresh --force", 0), "a", status.OK)
}

// The cuts fall anywhere from the request to past the verdict on the new image.
func TestPowerCutsDuringUpgrades(t *testing.T) {
	t.Parallel()
	for _, firmware := range []vm.Firmware{vm.BIOS, vm.UEFI} {
		t.Run(string(firmware), func(t *testing.T) {
			t.Parallel()
			n := newInstalledNode(t, "cut")
			// Each is unlike the other all through, so that the slot is really rewritten.
			upgrades := []string{n.publish("one", map[string]string{"opt/a": noise(1)}), n.publish("two", map[string]string{"opt/a": noise(2)}), n.publish("three", map[string]string{"opt/a": noise(3)})}
			n.powerOn(firmware)
			before, start := n.wantOK("cut"), time.Now()
			n.rebootBy("upgrade --reboot " + upgrades[0])
			n.wantSlot(n.nextVerdict(), "b", status.OK)
			whole := time.Since(start)
			const cuts = 10
			for i := range cuts {
				n.sh("systemd-run -q routerd-bootstrap upgrade --reboot " + upgrades[(i+1)%3])
				// One cut falls in each tenth of the time.
				delay := (time.Duration(i)*whole + rand.N(whole)) / cuts
				time.Sleep(delay)
				n.powerOn(firmware)
				s := n.status()
				t.Logf("cut after %v of %v: runs %s in slot %s: %s", delay.Round(time.Second), whole.Round(time.Second), s.Image.Release, s.Image.Slot, s.Summary())
				isOther := func(p diag.Problem) bool { return p.Severity == diag.Error && p.Code != code.ImageRolledBack }
				if s.Hostname != "cut" || !slices.Equal(s.HostKeys, before.HostKeys) || slices.ContainsFunc(s.Problems, isOther) {
					t.Fatalf("got:\n%s", s.Text())
				}
			}
		})
	}
}

// noise returns bytes that do not compress.
func noise(seed byte) string {
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It cannot fail.
	return string(data)
}

// This takes the node's own code through an upgrade, on the host and so without a boot.
func TestUpgradesDownloadLittle(t *testing.T) {
	t.Parallel()
	disk, www := buildImage(t, "ab.raw", "--layout", "ab"), t.TempDir()
	files := folderHandler(t, www)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("no-ranges") {
			r.Header.Del("Range")
		}
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	spec := writeFiles(t, map[string]string{"image.yaml": "packages: {add: [mtr-tiny]}\n"})
	cli(t, buildArgs(t, "-f", spec+"/image.yaml", "-o", www+"/package.iso")...)
	cli(t, buildArgs(t, "--overlay", writeFiles(t, map[string]string{"etc/motd": "An edit.\n"}), "-o", www+"/edit.iso")...)
	// The limits are for an image with routerd, of which the stand-in's is three fifths.
	scale := map[bool]float64{true: 1, false: 5.0 / 3}[realRouterd()]
	for _, c := range []struct {
		file, query string
		percent     float64
	}{{"package.iso", "", 2 * scale}, {"edit.iso", "", 0.6 * scale}, {"package.iso", "?no-ranges", 101}} {
		own := filepath.Join(t.TempDir(), "own.raw")
		host(t, "cp", "--sparse=always", disk, own)
		request := upgrade.Request{From: server.URL + "/" + c.file + c.query, SHA256: readFile(t, www+"/"+c.file+".sha256")[:64]}
		got, err := upgrade.Node{Disk: own, Running: bootenv.A, Patience: time.Second}.Stage(t.Context(), request, func(*bootenv.Env) {})
		testenv.Must(t, err)
		percent := 100 * float64(got.Downloaded) / float64(got.Size)
		if t.Logf("%s%s: %d of %d bytes, %.2f%%", c.file, c.query, got.Downloaded, got.Size, percent); percent > c.percent {
			t.Errorf("want at most %.2f%%", c.percent)
		}
	}
}
