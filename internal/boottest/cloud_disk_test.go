//go:build system

package boottest

import (
	"encoding/json"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestSecureBoot(t *testing.T) {
	t.Parallel()
	g := boot(t, vm.Options{Firmware: vm.Secure, Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "secure")}})
	g.wantOK("secure")
	checkHealthy(g, "secure")
	g.want("dmesg | grep -o -m1 'Secure boot enabled'", "Secure boot enabled")
	// The kernel now loads only signed modules.
	checkRouterKernel(g)
}

func TestRawDiskOnNVMe(t *testing.T) {
	t.Parallel()
	checkDiskFormat(t, diskFormat{"raw", "raw", vm.NVMe, vm.UEFI})
}

type diskFormat struct {
	name, qemuName string
	bus            vm.Bus
	firmware       vm.Firmware
}

// checkDiskFormat boots a disk twice, with a power cut between.
func checkDiskFormat(t *testing.T, format diskFormat) {
	t.Helper()
	path := buildImage(t, "router."+format.name, "--format", format.name)
	var info struct {
		Size int64 `json:"virtual-size"`
	}
	err := json.Unmarshal([]byte(host(t, "qemu-img", "info", "-f", format.qemuName, "--output", "json", path)), &info)
	if err != nil || info.Size == 0 || format.name == "vhd" && info.Size%(1<<20) != 0 {
		t.Errorf("want a size, in whole MiB for Azure; got %d, %v", info.Size, err)
	}
	if format.name == "qcow2" || format.name == "vmdk" {
		host(t, "qemu-img", "check", "-f", format.qemuName, path)
	}
	if format.name == "vmdk" {
		// Nothing can write to a streamOptimized file: clouds import it.
		host(t, "qemu-img", "create", "-f", "qcow2", "-F", "vmdk", "-b", path, path+".qcow2")
		path += ".qcow2"
	}
	opts := vm.Options{
		Image: vm.Disk{Path: path, Bus: format.bus, Writes: vm.Keep}, Firmware: format.firmware,
		Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "cloud")},
	}
	const hostKey = "cat /etc/ssh/ssh_host_ed25519_key.pub"
	g := boot(t, opts)
	g.wantOK("cloud")
	checkHealthy(g, "cloud")
	g.want("findmnt -no LABEL /var/lib/routerd", "ROUTERD_STATE")
	g.want("grep -o 'routerd.console=[a-z]*' /proc/cmdline | grep -c autologin || true", "0")
	before := g.sh(hostKey)
	g.PowerCut()

	// A cloud's disk is larger than its image.
	grows := format.name == "raw" || format.name == "qcow2"
	if grows {
		host(t, "qemu-img", "resize", "-f", format.qemuName, path, "+19G")
	}
	g = boot(t, opts)
	g.wantOK("cloud")
	if g.want(hostKey, before); grows {
		g.want("df -BG --output=size /var/lib/routerd | tail -n 1", "20G")
	}
}
