//go:build system

package boottest

import (
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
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
