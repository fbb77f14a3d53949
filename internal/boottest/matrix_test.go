//go:build system && slow

package boottest

import (
	"fmt"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// TestEveryFirmwareAndBus boots each firmware from a CD, a disk and a stick, and
// uses each bus, with the seed on the same bus as the image.
func TestEveryFirmwareAndBus(t *testing.T) {
	t.Parallel()
	cd := func(bus vm.Bus) vm.Disk { return vm.Disk{Media: vm.CDROM, Bus: bus} }
	disk := func(bus vm.Bus) vm.Disk { return vm.Disk{Media: vm.HardDisk, Bus: bus} }
	for firmware, drives := range map[vm.Firmware][]vm.Disk{
		vm.BIOS: {cd(vm.LSI), disk(vm.SATA), disk(vm.VirtioBlk), disk(vm.USB)},
		vm.UEFI: {cd(vm.VirtioSCSI), disk(vm.IDE), disk(vm.NVMe), disk(vm.USB)},
	} {
		for _, drive := range drives {
			t.Run(fmt.Sprintf("%s-%s-%s", firmware, drive.Bus, drive.Media), func(t *testing.T) {
				t.Parallel()
				seed := seedDisk(t, "cidata", "--hostname", "matrix")
				if firmware != vm.UEFI || drive.Bus != vm.IDE { // OVMF hides a second IDE drive
					seed.Bus = drive.Bus
				}
				g := boot(t, vm.Options{Image: drive, Disks: []vm.Disk{seed}, Firmware: firmware, CPU: "kvm64", MemoryMiB: 512})
				g.wantOK("matrix")
				checkHealthy(g, "matrix")
			})
		}
	}
}

// TestOlderRelease boots the release with the oldest systemd and kernel.
func TestOlderRelease(t *testing.T) {
	t.Parallel()
	distro, _ := target()
	suite := map[string]string{"debian": "bookworm", "ubuntu": "jammy"}[distro]
	iso := buildImage(t, suite+".iso", "--suite", suite)
	for _, firmware := range []vm.Firmware{vm.BIOS, vm.UEFI} {
		t.Run(string(firmware), func(t *testing.T) {
			key := newKey(t)
			seed := seedDisk(t, "cidata", "--hostname", "first", "--ssh-key", key.pubPath)
			g := boot(t, vm.Options{Image: vm.Disk{Path: iso}, Disks: []vm.Disk{seed}, Firmware: firmware})
			g.wantOK("first")
			g.want(`. /etc/os-release; echo "$VERSION_CODENAME"`, suite)
			checkHealthy(g, "first")
			checkLogins(g, key)
			checkRouterKernel(g)
			checkPlainUser(g)
			checkConsoles(g)
			g.must(g.PowerOff(g.ctx()))
		})
	}
}

func TestDebootstrapImageBoots(t *testing.T) {
	t.Parallel()
	iso := buildImage(t, "debootstrap.iso", "--engine", "debootstrap")
	g := boot(t, vm.Options{Image: vm.Disk{Path: iso}, Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "classic")}})
	g.wantOK("classic")
	checkHealthy(g, "classic")
	checkPlainUser(g)
}

func TestOtherDiskFormats(t *testing.T) {
	t.Parallel()
	for _, format := range []diskFormat{
		{"qcow2", "qcow2", vm.VirtioSCSI, vm.BIOS},
		{"vhd", "vpc", vm.IDE, vm.BIOS},
		{"vmdk", "vmdk", vm.VirtioBlk, vm.UEFI},
	} {
		t.Run(format.name, func(t *testing.T) {
			t.Parallel()
			checkDiskFormat(t, format)
		})
	}
}

func TestInstalledFromDeb(t *testing.T) {
	t.Parallel()
	checkInstalled(t, installDeb(t))
}

func TestInstalledByGo(t *testing.T) {
	t.Parallel()
	checkInstalled(t, installWithGo(t))
}
