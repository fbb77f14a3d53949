//go:build system

package boottest

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	// printStatus prints routerd's status, for jq.
	printStatus = "curl -sf --unix-socket " + routerdStatusSocket + " http://routerd/api/control.routerd.net/v1alpha1/status"
	// openPorts prints the ports that another machine can reach.
	openPorts = `ss -Hlntu | awk '$5 !~ /^(127\.|\[::1\])/ { sub(/.*:/, "", $5); print $5 }' | sort -nu`
	inPeer    = "ip netns exec peer "
)

// putCommand writes a file that only root can read.
func putCommand(path, content string) string {
	return "echo " + base64.StdEncoding.EncodeToString([]byte(content)) + " | base64 -d | install -D -m 600 /dev/stdin " + path
}

// hostSeed runs commands before routerd starts. It also puts in apt-get's place a
// program that notes its arguments in /run/apt-was-run.
func hostSeed(t *testing.T, commands ...string) vm.Disk {
	t.Helper()
	const apt = "/usr/local/sbin/apt-get"
	commands = append(commands, putCommand(apt, "#!/bin/sh\necho \"$@\" >>/run/apt-was-run\nexit 100\n"), "chmod +x "+apt, "touch /run/apt-was-run")
	// An emulator runs programs sooner where it has met them at the same address before.
	commands = append(commands, "sysctl kernel.randomize_va_space=0")
	dir := writeFiles(t, map[string]string{"user-data": "#cloud-config\nbootcmd:\n  - " + strings.Join(commands, "\n  - ") + "\n"})
	return seedDisk(t, "cidata", "--hostname", "host", "--user-data", filepath.Join(dir, "user-data"))
}

// awaitFirstPass waits in the guest, as asking again and again would take half its processor.
func (g *guest) awaitFirstPass() {
	g.t.Helper()
	g.status()
	g.sh("until [ -S " + routerdStatusSocket + " ]; do sleep 3; done")
}

// checkFirstPass wants every controller to succeed at once. It lets one off for asking
// a helper that routerd has yet to start, which no host can prevent.
func checkFirstPass(g *guest) {
	g.t.Helper()
	g.awaitFirstPass()
	g.t.Log(g.sh(`journalctl -u routerd -o cat | grep trigger=bootstrap >/run/first-pass
		echo "$(wc -l </run/first-pass) controllers in the first pass"; grep 'reconcile failed' /run/first-pass >/run/failed || true; cat /run/failed`))
	g.want("grep -v 'dial unix /run/routerd/' /run/failed || true", "")
	g.want("cat /run/apt-was-run", "")
}

func checkDefaultConfig(t *testing.T, iso string) *guest {
	t.Helper()
	g := boot(t, vm.Options{Image: vm.Disk{Path: iso}, Disks: []vm.Disk{hostSeed(t)}})
	g.wantOK("host")
	g.want(openPorts+" | grep -Evx '68|546'", "22") // all but the DHCP clients'
	g.want("dpkg-query -W dnsutils traceroute iputils-arping | wc -l; cat /proc/sys/net/netfilter/nf_conntrack_count", "3\n0")
	g.want("readlink -e /usr/bin/pager /usr/bin/editor /usr/sbin/ethtool | xargs -n 1 basename", "less\nnano\nethtool")
	if realRouterd() {
		checkFirstPass(g)
		g.want("journalctl -o cat _PID=1 | grep -c '^Reloading[.]' || true", "0")
		g.eventually(printStatus + ` | jq -e '.status | .phase == "Healthy" and all(.controllers[]; .currentError | not)'`)
	}
	return g
}

func TestDefaultConfigSuitsRouterd(t *testing.T) {
	t.Parallel()
	checkDefaultConfig(t, image(t))
}
