//go:build system && slow

package boottest

import (
	"fmt"
	"os"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// One guest has every card, and a disk on every bus, that QEMU has of those which the image claims.
func TestImageForVirtualHardware(t *testing.T) {
	t.Parallel()
	spec := writeFiles(t, map[string]string{"image.yaml": "hardware: virtual\n"})
	small := buildImage(t, "small.iso", "-f", spec+"/image.yaml")
	info, err := os.Stat(small)
	testenv.Must(t, err)
	t.Logf("it has %.1f MB", float64(info.Size())/1e6)

	o := vm.Options{Image: vm.Disk{Path: small, Bus: vm.IDE}, Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "small", "--confirm-timeout", "5m")}}
	for _, model := range []string{"virtio-net-pci", "e1000", "e1000e", "vmxnet3", "rtl8139", "pcnet"} {
		o.NICs = append(o.NICs, vm.NIC{Model: model})
	}
	buses := []vm.Bus{vm.IDE, vm.SATA, vm.VirtioSCSI, vm.LSI, vm.VirtioBlk, vm.NVMe, vm.USB}
	for _, bus := range buses {
		disk := blankDisk(t, "7M")
		disk.Bus = bus
		o.Disks = append(o.Disks, disk)
	}
	g := boot(t, o)
	g.wantOK("small")
	checkHealthy(g, "small")
	g.want("lsblk -dno SIZE | grep -cx ' *7M'", fmt.Sprint(len(buses)))
	g.eventually(fmt.Sprintf("test $(ip -4 -o address | grep -c ' 10.0.') = %d", len(o.NICs)))
	g.sh("modprobe -a wireguard vrf vxlan ip_gre ip6_tunnel sit l2tp_ppp pppoe xfrm_interface esp4 8021q bridge bonding macvlan sch_cake nft_masq nf_conntrack_netlink xt_conntrack ip_vs")
	g.sh("modprobe -an hv_netvsc hv_storvsc xen_netfront xen_blkfront vmw_pvscsi ena mlx4_en mlx5_core ixgbevf iavf bnxt_en udf")
	g.want("modinfo -n ath9k 2>&1 | grep -c 'not found'; dpkg --verify $(dpkg-query -Wf '${Package}\\n' 'linux-*' | grep $(uname -r) | grep -v 'headers\\|unsigned\\|dbg')", "1")
	g.PowerCut()

	for _, bus := range buses[1:] {
		t.Run(string(bus), func(t *testing.T) {
			t.Parallel()
			g := boot(t, vm.Options{Image: vm.Disk{Path: small, Media: vm.HardDisk, Bus: bus}, Disks: o.Disks[:1]})
			g.wantOK("small")
		})
	}
}
