//go:build system && slow

package boottest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// Each step is a boot from the state disk that the one before it left.
func TestNoBootStrandsAProvenNode(t *testing.T) {
	t.Parallel()
	n := newTrialNode(t, "")
	wantIdle(n.guest)
	n.sh("logger -t tried before the cut; journalctl --sync")
	linkIsMisspelt(n)
	n.want("journalctl -q -o cat --merge -t tried", "before the cut")
	diskIsFull(n)
	crashLoopStartsLate(n, 0)
}

func wantIdle(g *guest) {
	const usage = `cd /proc/$(systemctl show -P MainPID routerd-bootstrap); ticks() { cut -d' ' -f14-17 stat | tr ' ' +; }
		a=$(($(ticks))); sleep 30; echo $(($(ticks)-a)) $(awk '/^VmRSS/ {print $2}' status)`
	ticks, kilobytes, _ := strings.Cut(g.sh(usage), " ")
	g.t.Logf("idle for 30 s: %s0 ms of the processor, %s kB resident", ticks, kilobytes)
	if resident, err := strconv.Atoi(kilobytes); err != nil || resident >= 30_000 {
		g.t.Errorf("the idle bootstrap takes %s kB", kilobytes)
	}
}

func linkIsMisspelt(n *trialNode) {
	n.publish("typo", strings.Replace(siteConfig("typo"), firstCard, "enp0s3", 1))
	n.powerOn(vm.Options{Handler: folderHandler(n.t, n.www)})
	n.wantSurvived(n.status(), "config_rolled_back", "InterfaceNotFound")
	wantSiteConfig(n.guest, "good")
	n.publish("good", siteConfig("good"))
}

func diskIsFull(n *trialNode) {
	// Without its database and the reserve, routerd cannot even start.
	n.sh(`systemctl freeze routerd-bootstrap; systemctl stop routerd live-journal; cd /var/lib/routerd; rm -r routerd.db* journal reserve
		for size in 1M 1k; do dd if=/dev/zero of=fill$size bs=$size || sync; done`)
	n.powerOn(vm.Options{Handler: folderHandler(n.t, n.www)})
	s := n.status()
	n.wantSurvived(s, "state_full", "routerd_failed")
	n.sh("rm /var/lib/routerd/fill*")
	n.eventually("routerd-bootstrap status --wait --check")
	wantSiteConfig(n.guest, "good")
}

// routerd runs for a few seconds each time, as when a peer's packet makes it panic.
func crashLoopStartsLate(n *trialNode, uptime int) {
	for n.sh("cut -d. -f1 /proc/uptime | xargs -I% expr % '<' "+strconv.Itoa(uptime)+" || true") == "1" {
		n.sh("sleep 20")
	}
	n.wantOK("tried")
	n.sh(`systemd-run -q -u crasher sh -c 'while sleep 3; do systemctl kill -s KILL routerd; done'`)
	began := n.sh("cut -d. -f1 /proc/uptime")
	s := n.awaitProblem("routerd_failed", true)
	n.t.Logf("the crashes began at an uptime of %s s, and were in the status by %d s", began, s.UptimeS)
	n.wantSurvived(s, "routerd_failed", "keeps exiting")
	n.sh("systemctl stop crasher")
	n.eventually("routerd-bootstrap status --wait --check")
	n.want("find /etc/systemd/network -name '*.network'", "")
}
