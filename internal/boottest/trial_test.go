//go:build system

package boottest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const cutsTheWayBack = "type: blackhole, destination: 10.0.2.100/32"

// Each step starts where the one before it ended.
func TestChangesWithoutAReboot(t *testing.T) {
	t.Parallel()
	n := newTrialNode(t, "  health_checks: [{ping: 10.0.2.2}, {run: '! test -e /run/ailing'}]\n")
	n.want("systemctl show -P RuntimeWatchdogUSec; cat /sys/class/watchdog/watchdog0/state", "1min\nactive")
	for _, step := range []func(*trialNode){
		wayBackIsCut, tokenIsMissing, localChanges, driftIsNoticed, checksGoOn, bootstrapDies,
	} {
		step(n)
	}
}

func wayBackIsCut(n *trialNode) {
	n.publish("cut", siteConfig("cut")+netResource("IPv4Route", "astray", cutsTheWayBack))
	const startedAt = "systemctl show -P ExecMainStartTimestampMonotonic routerd"
	before := n.sh(startedAt)
	n.wantSurvived(n.ask("refresh", 1), "config_rolled_back", "no longer answers")
	wantSiteConfig(n.guest, "good")
	n.want(startedAt, before)

	// A config that has failed is not tried again.
	const installs = "journalctl -o cat -u routerd-bootstrap | grep -c ^installing"
	before = n.sh(installs)
	n.ask("refresh", 1)
	n.want(installs, before)
}

func tokenIsMissing(n *trialNode) {
	n.publish("keyless", siteConfig("keyless")+absentToken)
	n.wantSurvived(n.ask("refresh", 1), "config_rolled_back", "read token file")
	wantSiteConfig(n.guest, "good")
	n.publish("good", siteConfig("good"))
	n.ask("refresh", 0)
}

func localChanges(n *trialNode) {
	local := n.stage("local", siteConfig("local"))
	if s := n.ask("apply --confirm-within 10m "+local, 0); s.Config.Proven || s.Config.Source != status.FromLocal {
		n.t.Errorf("want a local config on trial, got:\n%s", s.Text())
	}
	if s := n.ask("confirm", 0); !s.Config.Proven {
		n.t.Errorf("want it proven, got:\n%s", s.Text())
	}
	wantSiteConfig(n.guest, "local")
	n.ask("rollback", 0)
	wantSiteConfig(n.guest, "good")
}

func driftIsNoticed(n *trialNode) {
	n.sh("routerctl apply --timeout 60s --replace -f /root/local/router.yaml")
	if s := n.awaitProblem("config_drift", true); s.Result != status.OK {
		n.t.Errorf("want only a warning, got:\n%s", s.Text())
	}
	if s := n.ask("refresh --force", 0); s.Problems.Has("config_drift") {
		n.t.Errorf("the drift is not undone:\n%s", s.Text())
	}
	wantSiteConfig(n.guest, "good")
}

func checksGoOn(n *trialNode) {
	n.sh("touch /run/ailing")
	n.wantSurvived(n.awaitProblem("health_check_failed", true), "health_check_failed", "health check 2")
	n.sh("rm /run/ailing")
	n.awaitProblem("health_check_failed", false)
	n.wantOK("tried")
}

// The rescue goes on with the same loop, and leaves routerd alone.
func bootstrapDies(n *trialNode) {
	const pid = "systemctl show -P MainPID routerd"
	before := n.sh(pid)
	n.sh("systemctl kill --kill-who=main -s KILL routerd-bootstrap")
	n.wantSurvived(n.awaitProblem("bootstrap_died", true), "bootstrap_died", "started again")
	n.ask("apply /root/local", 0)
	n.want(pid, before)
}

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
	// Without its database routerd cannot even start.
	n.sh(`systemctl stop routerd live-journal; cd /var/lib/routerd; rm -r routerd.db* journal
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
