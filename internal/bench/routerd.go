package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	routerAddress = "192.168.77.1"
	addressMark   = "bench: address is up"
	// watchAddress sleeps until the kernel announces the address, so that it costs the boot nothing more.
	watchAddress = "#cloud-config\nbootcmd:\n  - [systemd-run, --no-block, -p, DefaultDependencies=no, sh, -c, 'ip monitor address | { grep -qF " +
		routerAddress + " && echo \"" + addressMark + "\" >/dev/ttyS0; }']\n"
)

func routerHead(name string) string {
	return "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata:\n  name: " + name + "\nspec:\n  resources:\n"
}

func staticLink(name, ifname, address string) string {
	const head = "    - apiVersion: net.routerd.net/v1alpha1\n      kind: %s\n      metadata:\n        name: %s\n      spec:\n"
	return fmt.Sprintf(head+"        ifname: %s\n        adminUp: true\n        managed: true\n", "Interface", name, ifname) +
		fmt.Sprintf(head+"        interface: %[2]s\n        address: %s\n", "IPv4StaticAddress", name, address)
}

func routerdImage(who contender) string { return string(who) + "-routerd.iso" }

// prepareRouterd has each version build an image with the real routerd. Both get the same disks.
func (b *bench) prepareRouterd(ctx context.Context) error {
	for _, who := range b.versions() {
		if _, err := b.routerdISO(ctx, who, b.buildArgs(who, routerdImage(who), "--payload", b.routerd)...); err != nil {
			return err
		}
	}
	seed := func(args ...string) func() error {
		return func() error { _, err := b.routerdISO(ctx, ours, append([]string{"seed"}, args...)...); return err }
	}
	return inOrder(
		func() error { return writeFile(b.path("watch.yaml"), watchAddress) },
		func() error {
			return writeFile(b.path("router.yaml"), routerHead("bench")+staticLink("lan", "enp0s18", routerAddress+"/24"))
		},
		seed("cidata", "--hostname", "bench", "--user-data", "watch.yaml", "-o", "watch.iso"),
		seed("config", "router.yaml", "-o", "config.iso"),
	)
}

// runRouterd boots each version twice, as no figure varies more.
func (b *bench) runRouterd(ctx context.Context) error {
	for _, who := range slices.Repeat(b.versions(), 2) {
		machine := vm.Options{
			Image: vm.Disk{Path: b.path(routerdImage(who))}, Disks: []vm.Disk{{Path: b.path("watch.iso")}, {Path: b.path("config.iso")}}, NICs: []vm.NIC{{Slot: 18}},
		}
		if err := b.timeBoot(ctx, series{who, firstAddress}, machine, addressMark); err != nil {
			return err
		}
	}
	return nil
}
