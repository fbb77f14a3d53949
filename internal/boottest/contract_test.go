//go:build system

package boottest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	contractFile = "/usr/local/etc/routerd/router.yaml"
	absentToken  = "  - {apiVersion: system.routerd.net/v1alpha1, kind: ControlAPI, metadata: {name: api}, spec: {tokenFrom: {file: /etc/absent}}}\n"
	staleUnit    = "/etc/systemd/system/routerd-dns-resolver@old.service"

	// contractSetup leaves routerd to the test. The closed network offers no
	// gateway, so up0 leads to a DHCP server that does.
	contractSetup = `systemctl freeze routerd-bootstrap
		ip netns add isp
		ip link add up0 type veth peer name isp0 netns isp
		ip link add lan0 type dummy
		ip -n isp address add 198.18.0.1/24 dev isp0; ip -n isp link set isp0 up
		systemd-run -q ip netns exec isp dnsmasq -k -C /dev/null --port=0 --no-ping --leasefile-ro --dhcp-range=198.18.0.7,198.18.0.7
		printf '[Service]\nExecStart=/bin/true\n' >` + staleUnit
)

var (
	contractUplink = managedLink("wan", "up0") + netResource("DHCPv4Client", "lease", "interface: wan, routeMetric: 77")
	contractLAN    = managedLink("lan", "lan0") + netResource("IPv4StaticAddress", "own", "interface: lan, address: 192.0.2.1/24") +
		netResource("IPv4Route", "applied", "destination: 198.51.100.0/24, gateway: 192.0.2.9, device: lan0") +
		netResource("IPv4StaticRoute", "ignored", "destination: 203.0.113.0/24, via: 192.0.2.9, interface: lan")
	linkNotFound = routerdIssue{"Interface", "typo", "Down", "InterfaceNotFound"}
)

// TestRouterdContract pins what the node relies on, in routerd and so in its
// stand-in. Each step starts where the one before it ended.
func TestRouterdContract(t *testing.T) {
	t.Parallel()
	g := boot(t, vm.Options{Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "contract")}})
	g.wantOK("contract")
	g.sh(contractSetup)
	for _, step := range []func(*guest){
		contractFirstPass, contractSettles, contractInvalidConfig, contractMissingLink, contractRowsLinger,
		contractFailedController, contractClientsDie, contractExitsAtStart,
	} {
		step(g)
	}
}

func (g *guest) putFile(path, text string) {
	g.t.Helper()
	g.sh("cat >" + path + " <<'END'\n" + strings.TrimSuffix(text, "\n") + "\nEND")
}

func (g *guest) postConfig(socket, config string) routerdReply {
	g.t.Helper()
	quoted, err := json.Marshal(config)
	g.must(err)
	return g.askRouterd(socket, "/apply", "-d", `{"replace": true, "candidateYaml": `+string(quoted)+"}")
}

// wantRefusal checks that an apply fails, and leaves router.yaml alone.
func (g *guest) wantRefusal(config string, code int, reason string) {
	g.t.Helper()
	before := g.sh("cat " + contractFile)
	if reply := g.postConfig(routerdControlSocket, config); reply.Code != code || !strings.Contains(reply.Error.Message, reason) {
		g.t.Errorf("want %d because of %q, got %+v", code, reason, reply)
	}
	g.want("cat "+contractFile, before)
}

// When the socket first answers, the first pass is over.
func contractFirstPass(g *guest) {
	g.putFile(contractFile, routerYAML("contract", contractUplink, contractLAN))
	g.sh("systemctl restart routerd")
	reply := g.awaitRouterd("/status", "an answer", func(routerdReply) bool { return true })
	g.want("ip -o -4 route show dev lan0 | cut -d' ' -f1", "192.0.2.0/24\n198.51.100.0/24")
	g.want("networkctl list --no-legend lan0 | grep -o unmanaged", "unmanaged")
	g.want("test ! -e "+staleUnit+"; systemctl show -P RestartUSec routerd", "5s")
	succeeded := map[string]bool{}
	for _, c := range reply.Status.Controllers {
		succeeded[c.Name] = !c.LastSuccessTime.IsZero()
	}
	if ran, listed := succeeded["address"]; ran || !listed || !succeeded["link"] || !succeeded["service-unit"] {
		g.t.Errorf("want link and service-unit to have succeeded, and address never to run; got %v", succeeded)
	}
}

func contractSettles(g *guest) {
	g.eventually("ip route | grep -q 'default via 198.18.0.1 dev up0 metric 77'")
	g.awaitRouterd("/status", "Healthy, with no issue or error", func(r routerdReply) bool {
		failing := slices.ContainsFunc(r.Status.Controllers, func(c routerdController) bool { return c.CurrentError })
		return r.Status.Phase == "Healthy" && len(r.Status.Issues) == 0 && !failing
	})
	var phases []string
	for _, item := range g.askRouterd(routerdControlSocket, "/get?subject=resources").Items {
		phases = append(phases, item.Name+"="+item.Status.Phase)
	}
	if got, want := strings.Join(phases, " "), "wan=Up lease=Bound lan=Up own=Applied applied=Installed ignored="; got != want {
		g.t.Errorf("the resources are %q, want %q", got, want)
	}
}

func contractInvalidConfig(g *guest) {
	const reason = "unsupported resource kind BGPRoutr"
	config := routerYAML("contract", netResource("BGPRoutr", "typo", ""))
	g.putFile("/tmp/invalid.yaml", config)
	g.want("routerd validate --config "+contractFile+" >/dev/null; routerd validate --config /tmp/invalid.yaml 2>/tmp/said || grep -o '"+reason+"' /tmp/said", reason)
	g.wantRefusal(config, 400, reason)
	if reply := g.postConfig(routerdStatusSocket, linklessConfig("contract")); reply.Code < 400 {
		g.t.Errorf("the status socket takes a config: %+v", reply)
	}
}

// Only the status shows a missing link: the apply succeeds, and rewrites the file.
func contractMissingLink(g *guest) {
	config := routerYAML("rewritten", contractUplink, managedLink("typo", "ens21"))
	if reply := g.postConfig(routerdControlSocket, config); reply.Code != 200 || reply.Result.Phase != "Healthy" {
		g.t.Fatalf("want a Healthy apply, got %+v", reply)
	}
	if s := g.askRouterd(routerdStatusSocket, "/status").Status; s.Phase != "Degraded" || !slices.Equal(s.Issues, []routerdIssue{linkNotFound}) {
		g.t.Errorf("want Degraded by the missing link alone, got %s and %+v", s.Phase, s.Issues)
	}
	if file := g.sh("cat " + contractFile); !strings.Contains(file, "rewritten") || file == strings.TrimSpace(config) {
		g.t.Errorf("want the new config, laid out anew, got:\n%s", file)
	}
	g.want("stat -c %a "+contractFile+"; ip -4 address show lan0; ip -4 route show dev lan0", "600")
	g.want("routerctl get status -o json | grep -om1 InterfaceNotFound", "InterfaceNotFound")
}

// A resource that has left the config stays an issue. Without --replace, an apply
// adds. It does not notice that a token is missing.
func contractRowsLinger(g *guest) {
	g.putFile("/tmp/whole.yaml", routerYAML("contract", contractUplink))
	g.putFile("/tmp/more.yaml", routerYAML("contract", absentToken))
	g.sh("routerctl apply --timeout 60s -f /tmp/whole.yaml --replace; routerctl apply --timeout 60s -f /tmp/more.yaml")
	g.wantResources("Interface/wan", "DHCPv4Client/lease", "ControlAPI/api")
	if issues := g.askRouterd(routerdStatusSocket, "/status").Status.Issues; !slices.Contains(issues, linkNotFound) {
		g.t.Errorf("want the removed link among %+v", issues)
	}
}

func contractFailedController(g *guest) {
	unreachable := netResource("IPv4Route", "astray", "destination: 198.51.100.0/24, gateway: 203.0.113.9, device: up0")
	g.wantRefusal(routerYAML("contract", contractUplink, unreachable), 500, "astray")
	g.wantResources("Interface/wan", "DHCPv4Client/lease", "ControlAPI/api")
}

// Adding one DHCP client ends the others, until routerd restarts.
func contractClientsDie(g *guest) {
	second := managedLink("lan", "lan0") + netResource("DHCPv4Client", "second", "interface: lan")
	g.wantRefusal(routerYAML("contract", contractUplink, second), 500, "connection refused")
	g.awaitRouterd("/status", "dhcpv4-lease to keep failing", func(r routerdReply) bool {
		return slices.ContainsFunc(r.Status.Controllers, func(c routerdController) bool {
			return c.Name == "dhcpv4-lease" && c.CurrentError && c.ConsecutiveErrorCount > 5
		})
	})
}

func contractExitsAtStart(g *guest) {
	wantExit := func(reason string) {
		g.t.Helper()
		g.sh("systemctl start routerd")
		g.eventually("test $(systemctl show -P NRestarts routerd) -ge 1")
		g.sh("systemctl stop routerd; journalctl -o cat -u routerd | grep -E '" + reason + "'")
	}
	g.want("systemctl stop routerd; ip -4 -o address show up0 | grep -o 198.18.0.7/24", "198.18.0.7/24")
	wantExit(`read token file "/etc/absent"`)

	g.putFile(contractFile, linklessConfig("contract"))
	g.sh("mount -t tmpfs -o size=4k tmpfs /var/lib/routerd; echo >/var/lib/routerd/filler")
	wantExit("disk is full|no space left")
}
