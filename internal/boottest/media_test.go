//go:build system && slow

package boottest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/verity"
)

func TestNetboot(t *testing.T) {
	t.Parallel()
	www := writeFiles(t, map[string]string{
		"start.ipxe":                        "#!ipxe\nset seed-url " + vm.ServerURL + "/seeds\nchain image/boot.ipxe\n",
		"seeds/52-54-00-ab-cd-0e/meta-data": "instance-id: a\nlocal-hostname: by-mac\n", "seeds/52-54-00-ab-cd-0e/user-data": "#cloud-config\n",
	})
	cli(t, buildArgs(t, "--format", "netboot", "-o", www+"/image")...)
	cli(t, "verify", www+"/image/medium.cpio")
	for _, firmware := range []vm.Firmware{vm.BIOS, vm.UEFI} {
		t.Run(string(firmware), func(t *testing.T) {
			g := boot(t, vm.Options{
				Image: vm.Disk{Path: "/usr/lib/ipxe/ipxe.iso"}, Firmware: firmware, MemoryMiB: 1536, NICs: []vm.NIC{{MAC: "52:54:00:AB:CD:0E"}},
				BootFile: vm.ServerURL + "/start.ipxe", Handler: folderHandler(t, www),
			})
			g.wantOK("by-mac")
			checkHealthy(g, "by-mac")
			g.want("jq -r .kind "+medium.PlaceFile, "netboot")
		})
	}
}

// stick returns a disk that has a filesystem of that kind, with the content of a folder.
func stick(t *testing.T, kind, dir string) vm.Disk {
	disk := blankDisk(t, "600M")
	disk.Bus = vm.USB
	switch kind {
	case "vfat":
		host(t, "sh", "-ec", `mkfs.vfat -F 32 -n STICK "$1"; LC_ALL=C.UTF-8 mcopy -s -i "$1" "$2"/* ::`, "sh", disk.Path, dir)
	case "ext4":
		host(t, "mkfs.ext4", "-q", "-d", dir, disk.Path)
	default:
		host(t, "mkfs."+kind, disk.Path)
	}
	return disk
}

// This is what Rufus makes of an ISO.
func TestFilesCopiedToFATBootAndInstall(t *testing.T) {
	t.Parallel()
	dir, n := t.TempDir(), nodeOn(t, blankDisk(t, "4G"))
	host(t, "xorriso", "-osirrox", "on", "-indev", image(t), "-extract", "/", dir)
	n.guest = boot(t, vm.Options{Image: stick(t, "vfat", dir), Firmware: vm.UEFI, Disks: []vm.Disk{n.disk, seedDisk(t, "cidata", "--hostname", "rufus")}})
	n.wantOK("rufus")
	n.want("jq -r .kind "+medium.PlaceFile, "copy")
	n.sh("routerd-bootstrap install /dev/vda --yes")
	n.powerOn(vm.BIOS)
	n.wantSlot(n.wantOK("rufus"), "a", status.OK)
}

// These are the steps of docs/installing.md, and then an upgrade, which must not lose the seed.
func TestInstallFromACustomizedStick(t *testing.T) {
	t.Parallel()
	n, own := nodeOn(t, blankDisk(t, "4G")), filepath.Join(t.TempDir(), "own.iso")
	seed := seedDisk(t, "cidata", "--hostname", "stick", "--confirm-timeout", "5m")
	cli(t, "customize", image(t), "--seed", seed.Path, "--config", writeFiles(t, map[string]string{"router.yaml": siteConfig("good")}), "-o", own)
	next := n.publish("next", nil)
	n.guest = boot(t, vm.Options{Image: vm.Disk{Path: own, Media: vm.HardDisk, Bus: vm.USB}, Disks: []vm.Disk{n.disk}})
	before := n.wantOK("stick")
	n.sh("routerd-bootstrap install /dev/vda --yes")
	n.PowerCut()
	cli(t, "verify", n.disk.Path)
	n.powerOn(vm.BIOS)
	n.wantSlot(n.wantOK("stick"), "a", status.OK)
	n.rebootBy("upgrade --reboot " + next)
	s := n.nextVerdict()
	if n.wantSlot(s, "b", status.OK); s.Hostname != "stick" || s.Config.SHA256 != before.Config.SHA256 || s.HostKey != before.HostKey {
		t.Errorf("before:\n%snow:\n%s", before.Text(), s.Text())
	}
}

// The CD has the same kernel, and stands in for the stick's own boot loader.
func TestISOFileOnAStick(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	buildRelease(t, dir+"/images/rôuter 1.iso", "on-a-stick", nil)
	var id struct{ ID string }
	testenv.Must(t, json.Unmarshal([]byte(readFile(t, dir+"/images/rôuter 1.iso.manifest.json")), &id))
	sticks := []vm.Disk{stick(t, "vfat", dir), stick(t, "ext4", dir), stick(t, "exfat", dir)}
	for i, disk := range sticks {
		disks := []vm.Disk{disk}
		if i == 1 {
			// Only a kernel writes to exFAT.
			disks = append(disks, vm.Disk{Path: sticks[2].Path, Writes: vm.Keep})
		}
		g := boot(t, vm.Options{KernelArgs: []string{medium.IDArg + "=" + id.ID, "routerd.toram=0"}, Disks: disks})
		if s := g.status(); s.Image.Release != "on-a-stick" || s.Result != status.OK {
			t.Fatalf("got:\n%s", s.Text())
		}
		if g.want("jq -r .type,.path "+medium.PlaceFile, []string{"vfat", "ext4", "exfat"}[i]+"\nimages/rôuter 1.iso"); i == 1 {
			g.sh("mount /dev/vda /mnt; mkdir /mnt/images; cp $(jq -r .iso " + medium.PlaceFile + ") '/mnt/images/rôuter 1.iso'; umount /mnt")
		}
		g.PowerCut()
	}
}

func TestPulledStick(t *testing.T) {
	t.Parallel()
	const port = "/sys/bus/usb/drivers/usb-storage/*:1.0/.."
	key := newKey(t)
	for name, memory := range map[string]int{"in RAM": 1024, "too little memory": 448} {
		t.Run(name, func(t *testing.T) {
			g := boot(t, vm.Options{
				Image: vm.Disk{Path: image(t), Media: vm.HardDisk, Bus: vm.USB}, MemoryMiB: memory,
				Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "pulled", "--ssh-key", key.pubPath, "--confirm-timeout", "5m")},
			})
			g.wantOK("pulled")
			g.want("jq -r '.in_ram // false' "+medium.PlaceFile, fmt.Sprint(memory == 1024))
			g.try("ln -s $(realpath " + port + ") /run/port; echo 0 >/run/port/authorized; echo 3 >/proc/sys/vm/drop_caches")
			if g.expect("problems=medium_lost"); memory < 1024 {
				return
			}
			if got, err := g.ssh(key, "root", "systemctl restart routerd && tcpdump --version >/dev/null && echo restarted"); got != "restarted" {
				t.Errorf("over SSH: %q, %v", got, err)
			}
			g.sh("echo 1 >/run/port/authorized")
			g.eventually("routerd-bootstrap status --wait --check")
		})
	}
}

// The bits are flipped under a running guest, as some would keep it from booting.
func TestEveryFlipInALayerIsCaught(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "flipped.iso")
	host(t, "cp", image(t), path)
	g := boot(t, vm.Options{Image: vm.Disk{Path: path}, Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "flips")}})
	g.wantOK("flips")
	iso, err := os.OpenFile(path, os.O_RDWR, 0)
	testenv.Must(t, err)
	defer iso.Close()
	files, err := media.Open(iso)
	testenv.Must(t, err)
	description, err := medium.Describe(files)
	testenv.Must(t, err)
	script, flips := "", []int64{}
	for i, layer := range description.Layers {
		start, size, err := files.Extent(layer.File())
		testenv.Must(t, err)
		script += fmt.Sprintf("dd status=none if=%s/%s iflag=nocache count=0\n", imageinfo.NodeMedium, layer.File())
		for range 60 / len(description.Layers) {
			at := rand.N(size)
			flips = append(flips, start+at)
			script += fmt.Sprintf("dd status=none if=/dev/dm-%d iflag=direct bs=4k skip=%d count=1 of=/dev/null 2>/dev/null || caught=$((caught+1))\n", i, at/verity.Block)
		}
	}
	script = "caught=0\n" + script + "echo $caught"
	g.want(script, "0")
	for _, at := range flips {
		flipBit(t, iso, at)
	}
	g.want(script, "60")
	g.expect("problems=medium_damaged")
}
