//go:build system

package boottest

import (
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// TestNodeFromStartToPowerOff follows one node on the least that Proxmox gives
// by default: SeaBIOS, an IDE CD, kvm64 and 512 MB.
func TestNodeFromStartToPowerOff(t *testing.T) {
	t.Parallel()
	key := newKey(t)
	g := boot(t, vm.Options{
		Image: vm.Disk{Bus: vm.IDE}, CPU: "kvm64", MemoryMiB: 512,
		Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "first", "--ssh-key", key.pubPath)},
	})
	g.wantOK("first")
	checkHealthy(g, "first")
	checkLogins(g, key)
	checkWhatMaskedUnitsWouldDo(g)
	checkRouterKernel(g)
	checkPlainUser(g)
	checkConsoles(g)
	checkDeafShellIsEnded(g)

	// Every boot is a first boot, so the second is as good as another node.
	const identity = "cat /etc/machine-id; cut -d' ' -f2 /etc/ssh/ssh_host_*_key.pub"
	before := strings.Fields(g.sh(identity))
	g.must(g.Reboot(g.ctx()))
	g.wantOK("first")
	after := g.sh(identity)
	if len(before) < 2 || len(before[0]) != 32 {
		t.Errorf("want a machine id and host keys, got %q", before)
	}
	for _, value := range before {
		if strings.Contains(after, value) {
			t.Errorf("two boots share %s", value)
		}
	}
	g.must(g.PowerOff(g.ctx()))
}

func checkHealthy(g *guest, hostname string) {
	g.t.Helper()
	g.want("hostname; hostnamectl hostname", hostname+"\n"+hostname)
	g.want("systemctl is-system-running --wait; systemctl is-active routerd.service", "running\nactive")
	g.want("systemctl --failed --no-legend", "")
}

func checkLogins(g *guest, key sshKey) {
	g.t.Helper()
	if got, err := g.ssh(key, "root", "id -un"); got != "root" || err != nil {
		g.t.Errorf("the seed's key: got %q, %v", got, err)
	}
	// sshd lists the methods that it would still accept.
	if _, err := g.ssh(newKey(g.t), "root", "true"); err == nil || !strings.Contains(err.Error(), "Permission denied (publickey).") {
		g.t.Errorf("want another key refused, and no password asked for; got %v", err)
	}
	g.want(`awk -F: '$2 !~ /^[*!]/ {print $1}' /etc/shadow`, "")
}

func checkWhatMaskedUnitsWouldDo(g *guest) {
	g.t.Helper()
	g.want("stat -c '%t:%T %a' /dev/net/tun /dev/fuse /dev/ppp; stat -c %a /run/lock", "a:c8 666\na:e5 666\n6c:0 600\n1777")
	g.want("test ! -e /run/nologin; stat -Lc %G /dev/disk/by-label/cidata /dev/ttyS1", "cdrom\ndialout")
}

func checkRouterKernel(g *guest) {
	g.t.Helper()
	g.want(`ip link add wg9 type wireguard
		wg genkey | wg set wg9 listen-port 51999 private-key /dev/stdin
		ip link set wg9 up; wg show wg9 listen-port`, "51999")
	g.want(`ip link add blue type vrf table 42; ip link set blue up
		ip link set wg9 master blue; ip addr add 192.0.2.1/24 dev wg9
		ip route show table 42 | grep -c '^192.0.2.0/24 dev wg9'`, "1")
	g.want(`nft 'add table inet t; add chain inet t in { type filter hook input priority 0; }
			add rule inet t in ip daddr 127.0.0.9 ct state new drop
			add chain inet t nat { type nat hook postrouting priority 100; }; add rule inet t nat oif wg9 masquerade'
		ping -qc1 -W1 127.0.0.9 >/dev/null || echo dropped
		ping -qc1 127.0.0.8 >/dev/null && echo passed`, "dropped\npassed")
}

// checkPlainUser needs owners, setuid bits and file capabilities to have survived the build.
func checkPlainUser(g *guest) {
	g.t.Helper()
	g.want(`useradd plain; echo 'plain ALL=NOPASSWD: ALL' >/etc/sudoers.d/plain
		runuser -u plain -- sh -ec 'ping -qc1 127.0.0.1 >/dev/null; sudo id -un'`, "root")
}

func checkConsoles(g *guest) {
	g.t.Helper()
	g.want("systemctl show -P JobRunningTimeoutUSec dev-ttyS0.device", "10min")
	g.expect("root@first:")
	_, err := g.Console.Write([]byte("echo $((6*7))-typed\r"))
	g.must(err)
	g.expect("42-typed")

	g.eventually("grep -q 'root@first:' /dev/vcs1")
	screen, err := g.Screenshot(g.ctx())
	g.must(err)
	lit, width := 0, screen.Bounds().Dx()
	for i := range width * screen.Bounds().Dy() {
		if screen.At(i%width, i/width) != (color.RGBA{A: 0xff}) {
			lit++
		}
	}
	if lit < 1000 {
		g.t.Errorf("the VGA screen is blank: %d pixels are lit", lit)
	}
}

// checkDeafShellIsEnded allows less than the 90 s that systemd would wait by default.
func checkDeafShellIsEnded(g *guest) {
	g.t.Helper()
	_, err := g.Console.Write([]byte("trap '' HUP; echo $((6*7))-deaf; while :; do sleep 1; done\r"))
	g.must(err)
	g.expect("42-deaf")
	g.want("timeout 80 systemctl stop serial-getty@ttyS0 && systemctl show -P Result serial-getty@ttyS0", "timeout")
}

func TestImageHoldsNoIdentity(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	host(t, "xorriso", "-osirrox", "on", "-indev", image(t), "-extract", "/routerd", dir)
	layers, _ := filepath.Glob(filepath.Join(dir, "*.squashfs"))
	if len(layers) != 3 {
		t.Fatalf("want three layers, got %q", layers)
	}
	hostname, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	resolver, _ := os.ReadFile("/etc/resolv.conf")
	files := 0
	for _, layer := range layers {
		root := layer + ".root"
		host(t, "unsquashfs", "-quiet", "-no-xattrs", "-dest", root, layer, "etc", "var/lib/dbus", "var/lib/systemd")
		files += strings.Count(host(t, "find", root, "-type", "f"), "\n")
		found := host(t, "find", root, "-type", "f", "(", "-name", "ssh_host_*", "-o", "-name", "random-seed",
			"-o", "-exec", "grep", "-qE", `^[0-9a-f]{32}$|PRIVATE KEY-----|^ *(Acquire::.*[Pp]roxy|(https?|all)_proxy=)`, "{}", ";", ")", "-print")
		if found != "" {
			t.Errorf("the image holds an identity or a proxy setting:\n%s", found)
		}
		for _, name := range []string{"hostname", "hosts", "mailname", "resolv.conf"} {
			path := filepath.Join(root, "etc", name)
			if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
				continue
			}
			text := readFile(t, path)
			if text != "" && text == string(resolver) || hostname != "localhost" && slices.Contains(strings.Fields(text), hostname) {
				t.Errorf("/etc/%s comes from the build host:\n%s", name, text)
			}
		}
	}
	if files < 100 {
		t.Errorf("only %d files were looked at", files)
	}
}
