//go:build system && slow

package boottest

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

const liveFleet = `version: 1
nodes:
  - {hostname: router, links: [wan, lan], config_url: "http://10.0.2.100/router.yaml", user_data: patience.yaml}
  - {hostname: client, links: [lan], mac: "bc:24:11:00:00:0c", address: 192.168.7.2/24, gateway: 192.168.7.1}
`

func firewallResource(kind, name, spec string) string {
	return strings.Replace(netResource(kind, name, spec), "net.routerd", "firewall.routerd", 1)
}

// liveConfig is a NAT router with one firewall rule and one DNS record.
func liveConfig(port, record string) string {
	return routerYAML("router", managedLink("wan", "ens18"), managedLink("lan", "ens19"),
		netResource("DHCPv4Client", "lease", "interface: wan"),
		netResource("IPv4StaticAddress", "own", "interface: lan, address: 192.168.7.1/24"),
		netResource("NAT44Rule", "out", "type: masquerade, egressInterface: wan, sourceRanges: [192.168.7.0/24]"),
		netResource("DNSZone", "lan", "zone: lan.example, records: [{hostname: printer, ipv4: "+record+"}]"),
		netResource("DNSResolver", "lan", "listen: [{name: lan, addresses: [192.168.7.1], port: 53, sources: [names]}]"),
		netResource("DNSForwarder", "names", "resolver: DNSResolver/lan, match: [lan.example], zoneRefs: [DNSZone/lan]"),
		firewallResource("FirewallZone", "outside", "role: untrust, interfaces: [wan]"),
		firewallResource("FirewallZone", "inside", "role: trust, interfaces: [lan]"),
		firewallResource("FirewallPolicy", "policy", "sameRoleAccept: true"),
		firewallResource("FirewallRule", "shut", "fromZone: inside, toZone: outside, protocol: tcp, port: "+port+", action: reject"))
}

// wantNoPingLost reads the end of ping's output. The last few requests may be under way when ping is stopped.
func wantNoPingLost(t *testing.T, said string) {
	t.Helper()
	t.Log(said)
	m := regexp.MustCompile(`icmp_seq=(\d{3,}) ttl=.*\n\n.*\n(\d+) packets transmitted, (\d+) received`).FindStringSubmatch(said)
	if m == nil {
		t.Error("want ping's output to end with a hundredth or later reply, and its counts")
		return
	}
	number := func(group int) int {
		n, _ := strconv.Atoi(m[group]) // It is all digits.
		return n
	}
	if lastAnswered, sent, received := number(1), number(2), number(3); received != lastAnswered || sent-received > 5 {
		t.Errorf("of %d pings %d were answered, the last being number %d", sent, received, lastAnswered)
	}
}

func TestLiveChangesLoseNoPacket(t *testing.T) {
	if !realRouterd() {
		t.Skip("the stand-in has no firewall, NAT or DNS: run make test-all PAYLOAD=routerd-linux-amd64.tar.gz")
	}
	dir := writeFiles(t, map[string]string{
		"fleet.yaml": liveFleet, "patience.yaml": "#cloud-config\nrouterd: {confirm_timeout: 90s}\n", "out/www/router.yaml": liveConfig("81", "192.168.7.50"),
	})
	l := startLab(t, filepath.Join(dir, "fleet.yaml"), "-o", filepath.Join(dir, "out"), "--timeout", "20m")
	router, client := l.node("router"), l.node("client")
	change := func(config string) (status.Status, int) {
		if err := os.WriteFile(filepath.Join(dir, "out/www/router.yaml"), []byte(config), 0o644); err != nil {
			t.Fatal(err)
		}
		exitStatus := router.try("routerd-bootstrap refresh").Status
		return router.status(), exitStatus
	}
	const fetch, resolve = "curl -sm 20 -o /dev/null http://10.0.2.100/ && echo open || echo shut", "dig +short @192.168.7.1 printer.lan.example"
	// The verdict waits for neither the lease nor the resolver.
	client.eventually("ping -c1 -W5 10.0.2.2 && " + resolve + " | grep -Fx 192.168.7.50")
	router.eventually("routerd-bootstrap status --check")
	client.want(fetch+"; "+resolve, "open\n192.168.7.50")

	client.sh("systemd-run -q -u pinger -p KillSignal=SIGINT -p StandardOutput=file:/run/pings ping -n -i 0.1 10.0.2.2")
	client.eventually("grep -q icmp_seq /run/pings")
	for _, c := range []struct{ port, record, want string }{{"80", "192.168.7.50", "shut\n192.168.7.50"}, {"80", "192.168.7.51", "shut\n192.168.7.51"}} {
		if s, exitStatus := change(liveConfig(c.port, c.record)); exitStatus != 0 || !s.Config.Proven {
			t.Fatalf("the change did not pass:\n%s", s.Text())
		}
		client.want(fetch+"; "+resolve, c.want)
	}
	wantNoPingLost(t, client.sh("systemctl stop pinger; tail -n 5 /run/pings"))

	s, _ := change(liveConfig("80", "192.168.7.52") + netResource("IPv4Route", "astray", cutsTheWayBack))
	if !s.Problems.Has("config_rolled_back") || !strings.Contains(s.Text(), "no longer answers") {
		t.Errorf("want the change undone, got:\n%s", s.Text())
	}
	router.want(fetch, "open")
	client.want(resolve, "192.168.7.51")
}
