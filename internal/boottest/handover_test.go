//go:build system && slow

package boottest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	staticNodeNetwork = "version: 2\nethernets:\n  " + firstCard + ":\n    addresses: [192.0.2.7/24]\n    routes: [{to: default, via: 192.0.2.1}]\n"

	// upstream makes a guest the router of its cable, which has no DHCP, with other subnets behind it.
	upstream = `sysctl -qw net.ipv6.conf.all.forwarding=1
		ip link set ` + firstCard + ` up
		ip address add 192.0.2.1/24 dev ` + firstCard + `; ip address add 2001:db8:1::1/64 dev ` + firstCard + ` nodad
		ip address add 198.51.100.9/32 dev lo; ip address add 2001:db8:2::9/128 dev lo
		echo 'interface ` + firstCard + ` { AdvSendAdvert on; prefix 2001:db8:1::/64 {}; };' >/run/radvd.conf
		radvd -C /run/radvd.conf`
)

// The second node has no network-config: it learns from advertisements that there is only IPv6.
func TestGeneratedConfigReachesOtherSubnets(t *testing.T) {
	key, cable := newKey(t), new(vm.Cable)
	dir := writeFiles(t, map[string]string{"network": staticNodeNetwork, "router.yaml": linklessConfig("upstream")})
	router := boot(t, vm.Options{NICs: []vm.NIC{{Cable: cable, MAC: "52:54:00:00:01:01"}, {}}, Disks: []vm.Disk{seedDisk(t, "config", filepath.Join(dir, "router.yaml"))}})
	for _, c := range []struct {
		name, from, to string
		flags          []string
	}{
		{"static", "198.51.100.9", "192.0.2.7", []string{"--network-config", filepath.Join(dir, "network")}},
		{"ipv6-only", "2001:db8:2::9", "2001:db8:1::5054:ff:fe00:102", nil},
	} {
		seed := seedDisk(t, append([]string{"cidata", "--hostname", c.name, "--ssh-key", key.pubPath}, c.flags...)...)
		node := boot(t, vm.Options{NICs: []vm.NIC{{Cable: cable, MAC: "52:54:00:00:01:02"}, {Silent: true}}, Disks: []vm.Disk{seed}})
		if c.flags != nil {
			router.status()
			router.putFile("/root/key", readFile(t, key.path))
			router.sh("chmod 600 /root/key; " + upstream)
		}
		node.wantOK(c.name)
		router.want("ssh -i /root/key -o StrictHostKeyChecking=no -o ConnectTimeout=60 -b "+c.from+" "+c.to+" 'hostname; systemctl is-active routerd'", c.name+"\nactive")
		node.PowerCut()
	}
}

func TestSixteenCards(t *testing.T) {
	t.Parallel()
	key := newKey(t)
	g := boot(t, vm.Options{NICs: make([]vm.NIC, 16), Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "many", "--ssh-key", key.pubPath)}})
	g.status()
	// routerd starts a program for each card, which an emulator may not finish by the first verdict.
	g.sh("until routerd-bootstrap status --check && test $(ip -o -4 address show scope global | wc -l) = 16; do sleep 10; done")
	g.wantOK("many")
	if got, err := g.ssh(key, "root", "ls /sys/class/net | grep -c ^en"); got != "16" {
		t.Errorf("over SSH there are %q named cards: %v", got, err)
	}
	config := g.sh("cat " + contractFile)
	if strings.Contains(config, "ifname: eth") {
		t.Errorf("the config has a name that udev replaces:\n%s", config)
	}
	g.want("grep routeMetric "+contractFile+" | sort -u | wc -l", "16")
	// networkd has no lease, so each link has one client.
	g.want("ls /run/systemd/netif/leases", "")
}

func TestLabOfSixteenCardsIsKilled(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"nodes.csv": "hostname,links,config\nwide,a b c d e f g h i j k l m n o p,wide.yaml\n", "wide.yaml": staticRouter("wide", "192.0.2.1/24"),
	})
	l := startLab(t, filepath.Join(dir, "nodes.csv"))
	// A card's MAC ends in its number.
	l.node("wide").want("cd /sys/class/net; ls | grep -c ^ens; cut -d: -f6 ens18/address ens31/address ens16/address ens17/address", "16\n00\n0d\n0e\n0f")
	checkNothingOutlivesLab(l, 1, func() { _ = l.cmd.Process.Kill() })
}
