//go:build system && slow

package boottest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/pve"
	"github.com/routerd-iso/routerd-iso/internal/pve/pvetest"
)

// pveGuest is a VM of the fake cluster.
type pveGuest struct{ *guest }

func (g pveGuest) ReadFile(path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(g.t.Context(), 3*time.Second)
	defer cancel()
	result, err := g.Exec(ctx, "cat", path)
	if err == nil && result.Status != 0 {
		err = errors.New("no such file")
	}
	return result.Stdout, err
}

func (g pveGuest) Stop() {
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Minute)
	defer cancel()
	_, _ = g.Exec(ctx, "systemctl", "--no-block", "poweroff") // It may have no agent.
	_ = g.Wait(ctx)
	g.PowerCut()
}

// proxmoxMachine returns the hardware that Proxmox makes of a VM's settings.
func proxmoxMachine(config pve.Config, drives map[string]string) vm.Options {
	o := vm.Options{Machine: "pc", CPU: "kvm64", Image: vm.Disk{Path: drives[strings.TrimPrefix(config["boot"], "order=")], Bus: vm.IDE}}
	for _, slot := range slices.Sorted(maps.Keys(drives)) {
		if strings.HasPrefix(slot, "scsi") {
			o.Disks = append(o.Disks, vm.Disk{Path: drives[slot], Bus: vm.VirtioSCSI, Writes: vm.Keep})
		}
	}
	for i := 0; config[fmt.Sprint("net", i)] != ""; i++ {
		o.NICs = append(o.NICs, vm.NIC{MAC: config[fmt.Sprint("net", i)][len("virtio="):][:17], Slot: 18 + i})
	}
	return o
}

func TestDeployToAFakeCluster(t *testing.T) {
	cluster := pvetest.New(t)
	cluster.Boot = func(config pve.Config, drives map[string]string) (pvetest.Guest, error) {
		return pveGuest{boot(t, proxmoxMachine(config, drives))}, nil
	}
	dir := writeFiles(t, map[string]string{"router.yaml": strings.ReplaceAll(siteConfig("good"), firstCard, "ens18"), "fleet.yaml": "defaults: {confirm_timeout: 5m, ssh_key: " + newKey(t).pubPath + "}\nnodes:\n" +
		"- {hostname: rt01, vmid: 101, pve_node: pve1, config: router.yaml}\n- {hostname: rt02, vmid: 102, pve_node: pve2}\n"})
	cli(t, "fleet", dir+"/fleet.yaml", "-o", dir+"/out")
	buildRelease(t, dir+"/next.iso", "next", nil)
	deploy := func(flags ...string) {
		t.Helper()
		cluster.Changes = nil
		cmd := exec.CommandContext(t.Context(), program(t), append([]string{"deploy", dir + "/out", "--pve", cluster.URL, "--pve-fingerprint", cluster.Fingerprint()}, flags...)...)
		cmd.Env = append(cmd.Environ(), pve.TokenEnv+"="+pvetest.Token)
		said, err := cmd.CombinedOutput()
		if t.Logf("%s", said); err != nil || strings.Contains(string(said), pvetest.Token[20:]) {
			t.Fatal(cmp.Or(err, errors.New("it printed the token")))
		}
	}
	node := func(id int) *guest { return cluster.VMs[id].Guest.(pveGuest).guest }

	deploy("--image", image(t), "--start")
	before := node(101).wantOK("rt01")
	node(102).wantOK("rt02")
	node(101).wantResources("Interface/wan", "DHCPv4Client/wan-dhcpv4", "IPv4Route/good")
	node(102).want("findmnt -no LABEL /var/lib/routerd", "ROUTERD_STATE")
	if deploy("--image", image(t), "--restart"); cluster.Changes != nil {
		t.Errorf("the second run made the requests %q", cluster.Changes)
	}

	deploy("--image", dir+"/next.iso", "--restart")
	if s := node(101).wantOK("rt01"); s.Image.Release != "next" || !slices.Equal(s.HostKeys, before.HostKeys) || node(102).wantOK("rt02").Image.Release != "next" {
		t.Errorf("got:\n%s", s.Text())
	}
}
