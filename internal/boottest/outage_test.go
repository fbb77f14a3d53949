//go:build system && slow

package boottest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// After a power cut the router is up first, then the DHCP server, then the
// config server. It also has two seeds too many, one of them truncated.
func TestNodeGetsItsConfigAfterAnOutage(t *testing.T) {
	t.Parallel()
	key, config := newKey(t), linklessConfig("late")
	seed := localds(t, "iso", "#cloud-config\nhostname: patient\nssh_authorized_keys: ["+key.public+"]\npassword: $6$salt$hash\nchpasswd: {expire: false}\n"+
		"routerd: {config_url: "+vm.ServerURL+"/router.yaml, keep_uplink_dhcp: true}\n", "{}")
	loser, cut := seedDisk(t, "cidata", "--hostname", "loser"), vm.Disk{Path: filepath.Join(t.TempDir(), "cut.img"), Bus: vm.VirtioBlk}
	loser.Bus = vm.NVMe
	const upToTheDirectory = 19 * 2048
	if err := os.WriteFile(cut.Path, []byte(readFile(t, seed.Path)[:upToTheDirectory]), 0o644); err != nil {
		t.Fatal(err)
	}

	g := boot(t, vm.Options{Disks: []vm.Disk{seed, loser, cut}, NICs: []vm.NIC{{Silent: true}, {Silent: true}}})
	if before := g.expect("patient login: "); strings.Contains(before, "fetch_failed") {
		t.Error("the console waited for the fetch")
	}
	s := g.status()
	for _, code := range []string{"disk_unreadable", "seed_ignored", "no_address", "fetch_failed"} {
		if !s.Problems.Has(code) || !s.Retrying || s.Result != status.Degraded || s.Config.Source != status.FromDefault {
			t.Fatalf("want %s, and the default for now:\n%s", code, s.Text())
		}
	}
	g.expect("Bootstrap: result=degraded")
	if strings.Contains(g.Console.Text(), "automatic login") {
		t.Error("a password did not turn the console's autologin off")
	}

	g.must(g.Unsilence(g.ctx(), 0))
	if _, err := g.ssh(key, "root", "true"); err != nil {
		t.Errorf("the default config does not keep the node reachable: %v", err)
	}
	g.Serve(folderHandler(t, writeFiles(t, map[string]string{"router.yaml": config})))
	g.expect("hostname=patient provider=nocloud config=url")
	if s = g.status(); s.Retrying || s.Problems.Has("fetch_failed") {
		t.Errorf("the status still speaks of the outage:\n%s", s.Text())
	}
	g.wantResources()
	g.want("grep -rh MACAddress /etc/systemd/network", "MACAddress="+firstCardMAC)
}
