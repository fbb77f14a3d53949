//go:build system && slow

package boottest

import (
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// TestExampleSite follows docs/lab.md.
func TestExampleSite(t *testing.T) {
	if !realRouterd() {
		t.Skip("the stand-in has no NAT, DNS or tunnels: run 'make test-all PAYLOAD=routerd-linux-amd64.tar.gz'")
	}
	testenv.Program(t, "openssl")
	l := startLabBy(t, testenv.Path(t, "docs", "examples", "site", "start.sh"), image(t), "--timeout", "20m")
	gateway, branch := l.node("gateway"), l.node("branch")
	checkSiteServices(gateway, branch)
	checkSiteTunnels(gateway, branch)
	checkSiteFailover(l, gateway, branch)

	before := branch.sh("cat /proc/sys/kernel/random/boot_id")
	branch.reboot()
	branch.awaitSlowBoot()
	branch.sh("! grep " + before + " /proc/sys/kernel/random/boot_id")
	checkSiteTunnels(gateway, branch)
	for _, n := range []labNode{gateway, branch} {
		n.eventually("routerd-bootstrap status --check")
		n.wantOK()
	}
}

// awaitSlowBoot gives a boot that shares the processor with other routers more than the usual patience.
func (n labNode) awaitSlowBoot() {
	n.lab.t.Helper()
	for range 3 {
		if n.lab.try("exec", "--timeout", "5m", n.name, "--", "true").Status == 0 {
			return
		}
	}
	n.sh("true")
}

func checkSiteServices(gateway, branch labNode) {
	const lease = `ip -4 -br address show ens18 | grep -o '192\.168\.10\.1[0-4][0-9]'`
	branch.eventually(lease + " && ip route show default | grep 'via 192.168.10.1 '")
	address := branch.sh(lease)
	// The node would know its own short name without a server, but not this one.
	branch.eventually("dig +short @192.168.10.1 branch.site.example | grep -Fx " + address)
	branch.eventually("getent hosts branch.site.example | cut -d' ' -f1 | grep -Fx " + address)
	branch.lab.t.Log("the branch has its lease and its name")

	branch.eventually("curl -fsS -m 20 http://10.0.2.100/hello | grep -x 'hello from outside'")
	gateway.sh("conntrack -L --orig-src " + address + " --orig-dst 10.0.2.100 --reply-dst 10.0.2.15 | grep .")
	gateway.sh("ping -c1 -W10 10.0.2.2")
	branch.want("ping -c2 -W3 10.0.2.2 >/dev/null || echo dropped", "dropped")
	branch.lab.t.Log("it fetches through NAT and the firewall")
}

func checkSiteTunnels(gateway, branch labNode) {
	branch.eventually("ip route show 172.16.1.0/24 proto bgp | grep 'via 10.99.0.1 dev wg0'")
	gateway.eventually("ip route show 172.16.2.0/24 proto bgp | grep 'via 10.99.0.2 dev wg0'")
	branch.eventually("ping -c1 -W5 -I 172.16.2.1 172.16.1.1 && ss -Htn state established dst 10.99.0.1 | grep -w 179")
	branch.lab.t.Log("WireGuard and BGP are up")

	// The ping would pass in the clear too, so the tunnel must have counted it, both ways.
	branch.eventually(`ping -c2 -W5 192.168.21.1 && swanctl --list-sas 2>/dev/null >/run/sas && grep INSTALLED /run/sas &&
		grep -E '^ +in .* [1-9][0-9]* packets' /run/sas && grep -E '^ +out .* [1-9][0-9]* packets' /run/sas`)
	branch.lab.t.Log("IPsec is up")
}

func checkSiteFailover(l *runningLab, gateway, branch labNode) {
	const holds = "ip -4 -br address | grep -F 192.168.20.254/"
	isWithGateway := func() {
		gateway.eventually(holds)
		branch.eventually("if " + holds + "; then exit 1; fi; pgrep keepalived; ping -c1 -W5 192.168.20.254")
	}
	isWithGateway()
	l.do("link", "gateway", "backup", "down")
	branch.eventually(holds)
	l.do("link", "gateway", "backup", "up")
	isWithGateway()
	l.t.Log("VRRP failed over, and back")
}
