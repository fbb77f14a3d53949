//go:build system && slow

package boottest

import (
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestOrdinaryFeaturesNeedNoNetwork(t *testing.T) {
	if !realRouterd() {
		t.Skip("the stand-in routes nothing")
	}
	t.Parallel()
	checkOrdinaryFeatures(t, image(t))
}

// bootWithPeer boots a node on config, with a peer at the other end of wan0 and lan0.
func bootWithPeer(t *testing.T, iso, config string) *guest {
	t.Helper()
	seed := hostSeed(t, putCommand("/peer.sh", readFile(t, "testdata/host/peer.sh")), "sh /peer.sh links")
	disk := seedDisk(t, "config", writeFiles(t, map[string]string{"router.yaml": config}))
	g := boot(t, vm.Options{Image: vm.Disk{Path: iso}, Disks: []vm.Disk{seed, disk}})
	g.awaitFirstPass()
	return g
}

func checkOrdinaryFeatures(t *testing.T, iso string) {
	t.Helper()
	config := readFile(t, "testdata/host/router.yaml")
	g := bootWithPeer(t, iso, config)
	g.sh("systemd-run --unit peer " + inPeer + "sh /peer.sh daemons")
	started := g.sh("systemctl show -P InvocationID routerd")
	checkFirstPass(g)
	g.want("sysctl -n net.netfilter.nf_conntrack_max", "262144")
	g.want("wg show wg0 listen-port", "51820")
	g.want("ip -n peer neighbour show 192.168.30.253 | wc -l", "1")
	g.eventually("ss -Hlnt | grep ':179 '")
	g.eventually(inPeer + "ping -c 1 192.168.30.254")
	// The peer came late, and chrony asks a silent server only every few minutes.
	g.eventually("chronyc -m online 'burst 4/8' && sleep 8 && chronyc -n sources | grep '^^[*] 192.0.2.2 '")
	g.eventually("ip address show ppp-isp | grep 'inet 203.0.113.'") // The first attempt found no peer.
	g.eventually(`routerctl get HealthCheck/peer -o json | jq -e '.items[0].status.phase == "Healthy"'`)
	checkLeases(g)
	checkIPsec(g)
	g.want("systemctl show -P InvocationID routerd", started) // VRRP makes it ask for a restart

	const loaded = "swanctl --list-conns --raw"
	before := g.sh(loaded)
	g.apply(strings.Replace(config, "{managed: true, servers: [192.0.2.2]}", "{managed: true, provider: chrony, servers: [192.168.30.2]}", 1))
	g.eventually("chronyc -n sources | grep 192.168.30.2")
	g.eventually("ls /etc/routerd/swanctl/routerd-site.conf")
	g.want(loaded, before) // routerd's own settings are the image's
	g.want("cat /run/apt-was-run; systemctl --failed --no-legend", "")
}

// apply gives routerd a new config while it runs. After a minute routerd drops its reply, and goes on.
func (g *guest) apply(config string) {
	g.t.Helper()
	g.putFile("/run/next.yaml", config)
	g.sh("routerctl apply --replace --timeout 4m -f /run/next.yaml 2>/run/said || grep EOF /run/said || { cat /run/said; exit 1; }")
}

func checkLeases(g *guest) {
	g.t.Helper()
	g.eventually(inPeer + "routerd-dhcpv4-client once --interface lan --hostname laptop --lease-file /tmp/lease --event-file /tmp/events")
	g.eventually(inPeer + "dig +short @192.168.30.1 laptop.home.example | grep -x 192.168.30.100")
	g.eventually("grep -r laptop /tmp/peer-state")
}

func checkIPsec(g *guest) {
	g.t.Helper()
	const tunnel = "ping -c 1 -W 3 198.51.100.1; swanctl --list-sas | grep 'INSTALLED.*AES_GCM'"
	g.eventually(tunnel)
	g.sh("systemctl restart strongswan")
	g.eventually(tunnel)
}
