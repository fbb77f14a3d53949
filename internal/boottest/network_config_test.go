//go:build system && slow

package boottest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const layeredNetwork = `version: 2
ethernets:
  wan:
    match: {macaddress: "52:54:00:00:00:01"}
    addresses: [10.0.2.15/32, "2001:db8::7/64"]
    routes: [{to: default, via: 10.0.2.2, metric: 50}]
    nameservers: {addresses: [10.0.2.3], search: [lab.example]}
  member: {match: {macaddress: "52:54:00:00:00:02"}}
  eth2: {dhcp4: true, dhcp6: true, accept-ra: true, dhcp4-overrides: {route-metric: 300, use-dns: false, use-routes: false}}
bonds:
  bond0: {interfaces: [member], mtu: 1400, parameters: {mode: active-backup}}
vlans:
  bond0.7: {link: bond0, id: 7}
bridges:
  br0: {interfaces: [bond0.7], addresses: [192.0.2.7/24]}
`

// The profiles go when routerd starts, so bootcmd records what they gave.
const recordNetwork = `#cloud-config
bootcmd:
  - for i in $(seq 40); do ip -o address | grep -q 192.0.2.7 && ip -o address | grep -q 'inet .* dynamic' && break; sleep 1; done
  - (ip -o address; ip -d -o link; ip route; resolvectl domain) > /run/bootstrap-network
`

func TestNetworkdTakesEveryKindOfProfile(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{"network": layeredNetwork, "user-data": recordNetwork})
	g := boot(t, vm.Options{
		NICs: []vm.NIC{{MAC: "52:54:00:00:00:01"}, {MAC: "52:54:00:00:00:02"}, {MAC: "52:54:00:00:00:03"}},
		Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "layered",
			"--network-config", filepath.Join(dir, "network"), "--user-data", filepath.Join(dir, "user-data"))},
	})
	g.wantOK("layered")
	seen := g.sh("cat /run/bootstrap-network")
	for _, want := range []string{
		"inet 10.0.2.15/32", "inet6 2001:db8::7/64", "default via 10.0.2.2", "metric 50 onlink", "lab.example", "metric 300",
		"master bond0", "mode active-backup", "mtu 1400", "802.1Q id 7", "master br0", "inet 192.0.2.7/24",
	} {
		if !strings.Contains(seen, want) {
			t.Errorf("the bootstrap network lacks %q", want)
		}
	}
	if t.Failed() {
		t.Log(seen)
	}
	// networkd names a profile and a line when it does not understand a setting.
	g.want(`journalctl -o cat -u systemd-networkd | { grep -E 'routerd-bootstrap-[0-9]+\.net[a-z]+:' || true; }`, "")
}
