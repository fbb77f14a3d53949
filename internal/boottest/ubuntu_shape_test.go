//go:build system

package boottest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/archivetest"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// noblesHabits does to a system what noble's openssh-server, procps and iproute2 do.
var noblesHabits = map[string]string{
	"DEBIAN/postinst": `#!/bin/sh -e
systemctl disable ssh.service
systemctl enable ssh.socket
mkdir -p /etc/systemd/system/ssh.service.requires
ln -s /lib/systemd/system/ssh.socket /etc/systemd/system/ssh.service.requires/
`,
	"etc/sysctl.d/10-network.conf": "net.ipv4.conf.all.rp_filter=2\nnet.ipv4.conf.default.rp_filter=2\nnet.ipv6.conf.all.use_tempaddr=2\nnet.ipv6.conf.default.use_tempaddr=2\n",
	"sbin/unmerged-tool":           "#!/bin/sh\necho packaged\n",
}

// TestUbuntuShapedArchive builds the default target from Debian's packages, served
// the way Ubuntu's archive has them. It also covers what a spec's other keys do to a node.
func TestUbuntuShapedArchive(t *testing.T) {
	t.Parallel()
	if distro, _ := target(); distro == "ubuntu" {
		t.Skip("every other test builds from Ubuntu's own archive")
	}
	a := archivetest.New(t)
	l := usualLock(t)
	seen := map[string]bool{}
	for _, p := range l.All() {
		switch {
		case seen[p.Name]:
		case p.Name == l.Kernel:
			addSplitKernel(t, a, downloaded(t, p), l)
		case p.Name == "shim-signed":
			shim := host(t, "sh", "-c", `dpkg-deb --fsys-tarfile "$1" | tar -xO ./usr/lib/shim/shimx64.efi.signed`, "sh", downloaded(t, p))
			a.AddDeb("noble/main", archivetest.Deb(t, "", "zstd", "Package: shim-signed\nVersion: 1",
				map[string]string{"usr/lib/shim/shimx64.efi.signed.latest": shim, "usr/lib/shim/shimx64.efi": "unsigned"}))
		case p.Name == "pppoe" || p.Name == "qemu-guest-agent":
			a.AddDeb("noble/universe", downloaded(t, p))
		default:
			a.AddDeb("noble/main", downloaded(t, p))
		}
		seen[p.Name] = true
	}
	a.AddDeb("noble-security/main", archivetest.Deb(t, "", "zstd", "Package: habits\nVersion: 1\nDepends: openssh-server, systemd", noblesHabits))
	url := a.Serve(nil)
	dir := writeFiles(t, map[string]string{
		"site/lib/systemd/system/site.service": "[Service]\nExecStart=/bin/true\n",
		"image.yaml": "packages: {add: [habits], remove: [cron]}\noverlay: [site]\nlogin_user: ops\nrelease: v7\n" +
			"kernel_args: [routerd.toram, 'note=$a;b#c']\nfallback_mirrors: [" + url + "]\n",
	})
	iso := filepath.Join(dir, "noble.iso")
	cli(t, "build", "-f", dir+"/image.yaml", "--mirror", url, "--keyring", a.Keyring, "--payload", payload(t), "--cache-dir", dir+"/cache", "-o", iso)

	key := newKey(t)
	g := boot(t, vm.Options{
		Image: vm.Disk{Path: iso}, Firmware: vm.UEFI,
		Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "noble", "--ssh-key", key.pubPath, "--format", "vfat")},
	})
	g.wantOK("noble")
	checkHealthy(g, "noble")
	if got, err := g.ssh(key, "ops", "sudo cat /etc/routerd-live-version"); got != "v7" {
		t.Errorf("ssh: got %q, %v", got, err)
	}
	g.want("systemctl is-active ssh.service ssh.socket cron.service || true", "active\ninactive\ninactive")
	g.want("cat /proc/sys/net/ipv4/conf/*/rp_filter /proc/sys/net/ipv6/conf/[ade]*/use_tempaddr | sort -u", "0")
	g.want("readlink /lib /sbin; unmerged-tool; systemctl start site.service", "usr/lib\nusr/sbin\npackaged")
	g.want("ip link add blue type vrf table 10; basename $(modinfo -n vrf)", "vrf.ko.zst")
	g.want("grep -o 'note=[^ ]*' /proc/cmdline; basename $(losetup -nO BACK-FILE $(findmnt -no SOURCE /run/routerd-live/medium))", "note=$a;b#c\nmedium.iso")
	g.want("dpkg --audit; apt-get -qq check; apt-get indextargets --no-release-info --format '$(SITE)' | sort -u",
		"http://archive.ubuntu.com/ubuntu\nhttp://security.ubuntu.com/ubuntu")
}

// addSplitKernel repacks a kernel as noble's are: three uncompressed packages with
// /lib paths, a private vmlinuz, VRF among the extras, and a meta-package that wants firmware.
func addSplitKernel(t *testing.T, a *archivetest.Archive, deb string, l *lock.Lock) {
	t.Helper()
	abi, dir := l.KernelVersion(), t.TempDir()
	host(t, "sh", "-ec", `cd "$1"; dpkg-deb --extract "$2" all
		mkdir -p image/boot modules/lib "extra/lib/modules/$3/kernel/drivers/net"
		mv all/boot/vmlinuz-* image/boot; chmod 600 image/boot/*
		mv "$(find all -type d -path '*/lib/modules')" modules/lib
		vrf=$(find modules -name 'vrf.ko*')
		xz -dcf "$vrf" >vrf.ko; zstd -q vrf.ko -o "extra/lib/modules/$3/kernel/drivers/net/vrf.ko.zst"; rm "$vrf"`, "sh", dir, deb, abi)
	for part, control := range map[string]string{
		"image":   "Package: linux-image-ABI\nDepends: kmod, linux-modules-ABI",
		"modules": "Package: linux-modules-ABI",
		"extra":   "Package: linux-modules-extra-ABI\nDepends: linux-modules-ABI",
	} {
		control = strings.ReplaceAll(control, "ABI", abi) + "\nVersion: 1"
		a.AddDeb("noble-updates/main", archivetest.Deb(t, filepath.Join(dir, part), "none", control, map[string]string{"DEBIAN/postinst": "#!/bin/sh -e\ndepmod " + abi + "\n"}))
	}
	a.AddStanza("noble-updates/main", "Package: linux-image-generic\nVersion: 1\nDepends: linux-firmware, linux-image-"+abi)
	a.AddStanza("noble/main", "Package: linux-firmware\nVersion: 1")
	testenv.Must(t, os.RemoveAll(dir))
}
