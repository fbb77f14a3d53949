//go:build system

package boottest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

// Node a has two cards on lan, so the cable has three.
const labFleet = `version: 1
base_url: https://config.example.net/routerd
nodes:
  - {hostname: a, links: [lan, wan, lan], config: a.yaml, format: snippet, state: false, report_url: "http://10.0.2.100/report"}
  - {hostname: b, links: [LAN], config: b.yaml, delivery: disk, mac: "bc:24:11:00:00:0b", address: 192.0.2.2/24}
  - {hostname: left-out}
`

// staticRouter is a config that gives the cards from ens18 on an address each.
func staticRouter(name string, addresses ...string) string {
	config := "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: " + name + "}\nspec:\n  resources:\n"
	for i, address := range addresses {
		config += fmt.Sprintf(`    - {apiVersion: net.routerd.net/v1alpha1, kind: Interface, metadata: {name: ens%d}, spec: {ifname: ens%[1]d, adminUp: true, managed: true}}
    - {apiVersion: net.routerd.net/v1alpha1, kind: IPv4StaticAddress, metadata: {name: ens%[1]d}, spec: {interface: ens%[1]d, address: %s}}
`, 18+i, address)
	}
	return config
}

func TestLab(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"fleet.yaml": labFleet, "b.yaml": staticRouter("b", "192.0.2.2/24"),
		"a.yaml": staticRouter("a", "192.0.2.1/24", "10.0.2.15/24", "198.51.100.1/24"),
	})
	l := startLab(t, filepath.Join(dir, "fleet.yaml"), "--node", "a", "--node", "b", "--console-logs", dir)
	a, b := l.node("a"), l.node("b")
	if fromA, fromB := a.wantOK().Config.Source, b.wantOK().Config.Source; fromA != status.FromURL || fromB != status.FromConfigDisk {
		t.Errorf("the configs came from %s and %s", fromA, fromB)
	}
	if said := readFile(t, l.log); !regexp.MustCompile(`a: result=ok config=url ssh=127\.0\.0\.1:\d+\n(.*\n)*b: result=ok config=config-disk\n`).MatchString(said) {
		t.Errorf("lab said:\n%s", said)
	}
	if console := readFile(t, filepath.Join(dir, "b.log")); !strings.Contains(console, "routerd-bootstrap") {
		t.Errorf("b's console log holds:\n%s", console)
	}
	a.want("cd /sys/class/net; echo e*; blkid -L ROUTERD_STATE || echo stateless", "ens18 ens19 ens20\nstateless")
	b.want("cat /sys/class/net/e*/address", "bc:24:11:00:00:0b")
	a.eventually("ping -c1 -W2 192.0.2.2 && ping -c1 -W2 10.0.2.2")
	checkLabHearsReports(l, "a")
	checkLabExec(l)
	checkLabCable(l, a, b)
	checkLabRestarts(l, b)
	checkNothingOutlivesLab(l, 2, func() {
		fmt.Fprintln(l.stdin, 7)
		if err := l.cmd.Wait(); l.cmd.ProcessState.ExitCode() != 7 {
			t.Errorf("the command's exit status was 7, and lab gave %v", err)
		}
	})
}

func checkLabHearsReports(l *runningLab, hostname string) {
	for start := time.Now(); ; time.Sleep(time.Second) {
		nodes, err := monitor.Read(l.t.Context(), filepath.Join(l.dir, "fleet"), "")
		if slices.ContainsFunc(nodes, func(n monitor.Node) bool { return n.Hostname == hostname && n.State == monitor.OK }) {
			return
		} else if time.Since(start) > patience {
			l.t.Fatalf("want a report of ok from %s, got %+v, %v", hostname, nodes, err)
		}
	}
}

func checkLabExec(l *runningLab) {
	r := l.try("exec", "b", "--", "sh", "-c", `hostname; echo "$1" >&2; exit 7`, "sh", "--a  $(b)")
	if r.Status != 7 || string(r.Stdout) != "b\n" || string(r.Stderr) != "--a  $(b)\n" {
		l.t.Errorf("exec gave %d, %q and %q", r.Status, r.Stdout, r.Stderr)
	}
	l.wantRefusal(`no node "left-out": it has a, b`, "exec", "left-out", "--", "true")
	l.wantRefusal("timed out after 1s", "exec", "b", "--timeout", "1s", "--", "sleep", "60")
}

func (l *runningLab) wantRefusal(reason string, args ...string) {
	l.t.Helper()
	if r := l.try(args...); r.Status != 1 || !strings.Contains(string(r.Stderr), reason) {
		l.t.Errorf("lab %s: exit status %d, want 1 and %q\n%s", strings.Join(args, " "), r.Status, reason, r.Stderr)
	}
}

func checkLabCable(l *runningLab, a, b labNode) {
	// One multicast from b is heard by both of a's cards.
	a.sh("for i in ens18 ens20; do echo 0 >/proc/sys/net/ipv6/conf/$i/disable_ipv6; ip address add fe80::${i#ens}/64 dev $i nodad; done")
	b.sh("ip address add fe80::b/64 dev ens18 nodad")
	b.eventually("ping -c1 -W2 fe80::18%ens18 && ping -c1 -W2 fe80::20%ens18")

	// A gratuitous ARP corrects what a believes.
	a.sh("ip neighbour replace 192.0.2.2 dev ens18 lladdr 52:00:00:00:00:01 nud stale")
	b.sh("arping -U -c2 -I ens18 192.0.2.2")
	a.want("ip neighbour show 192.0.2.2 dev ens18 | cut -d' ' -f3", "bc:24:11:00:00:0b")

	l.do("link", "b", "lan", "down")
	b.eventually("grep -x 0 /sys/class/net/ens18/carrier")
	a.want("ping -c1 -W2 192.0.2.2 >/dev/null || echo silent", "silent")
	l.do("link", "b", "lan", "up")
	a.eventually("ping -c1 -W2 192.0.2.2")
	l.wantRefusal(`no link "wan": the node has LAN`, "link", "b", "wan", "down")
}

func checkLabRestarts(l *runningLab, b labNode) {
	const identity = "cat /proc/sys/kernel/random/boot_id /etc/ssh/ssh_host_ed25519_key.pub"
	bootID, hostKey, _ := strings.Cut(b.sh(identity), "\n")
	l.do("power", "a", "off")
	l.wantRefusal("a: the node is off", "exec", "a", "--", "true")
	l.do("power", "a", "on")
	b.reboot()
	if newID, newKey, _ := strings.Cut(b.sh(identity), "\n"); newID == bootID || newKey != hostKey {
		l.t.Errorf("want a new boot with the state disk's key; %s %s became %s %s", bootID, hostKey, newID, newKey)
	}
	l.do("exec", "a", "--", "true")
	b.eventually("ping -c1 -W2 192.0.2.1")
}

func checkNothingOutlivesLab(l *runningLab, guests int, end func()) {
	if found := processesIn(l.dir); len(found) < 3+guests {
		l.t.Errorf("want lab, its janitor, its command and %d guests, found %q", guests, found)
	}
	end()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		_, err := os.Stat(l.dir)
		if left := processesIn(l.dir); len(left) == 0 && os.IsNotExist(err) {
			return
		} else if time.Since(start) > time.Minute {
			l.t.Fatalf("there are still %q, and of the folder: %v", left, err)
		}
	}
}

// processesIn finds a lab's processes by the TMPDIR that they all inherit.
func processesIn(dir string) (commands []string) {
	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environs {
		if environ, _ := os.ReadFile(path); strings.Contains(string(environ), "TMPDIR="+filepath.Dir(dir)+"\x00") {
			name, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "comm"))
			commands = append(commands, strings.TrimSpace(string(name)))
		}
	}
	return commands
}
