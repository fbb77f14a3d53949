package bootstrap

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/explain"
	"github.com/routerd-iso/routerd-iso/internal/control"
)

// The run is the same each time. -rapid.seed and -rapid.checks try others.
func seedRapid(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// The rig itself holds that a second apply changes nothing, and that no config is ever beside another's secret.
func TestLoopUnderRandomTriggersAndFaults(t *testing.T) {
	seedRapid(t)
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t, "")
		r.fail = rt
		defer r.powerOff()
		r.publish(anyConfig.Draw(rt, "first"))
		r.bootAsExplained()
		everProven := false
		check := func() {
			proven := r.proven()
			if everProven = everProven || proven != ""; badConfigs[proven] != "" || everProven && proven == "" {
				rt.Fatalf("the proven config is %q", proven)
			}
			if s := r.status(); s.Result == status.OK && badConfigs[r.installed()] != "" {
				rt.Fatalf("%q runs, and the status is:\n%s", r.installed(), s.Text())
			}
		}
		actions := r.randomActions()
		actions[""] = func(*rapid.T) { check() }
		actions["turns"] = func(rt *rapid.T) {
			for range rapid.IntRange(1, 12).Draw(rt, "turns") {
				r.turn(r.now() + time.Minute)
				check()
			}
		}
		rt.Repeat(actions)

		// Whatever has happened, a good config goes through once the world is well.
		r.sim.noLease, r.sim.crashing, r.sim.broken = false, false, ""
		r.setServerDown(false)
		r.pass(longEnough)
		if len(r.status().Addresses) == 0 {
			rt.Fatalf("the node is stranded:\n%s", r.status().Text())
		}
		r.publish("last")
		r.do(refresh, longEnough)
		r.want("last", "last", "")
	})
}

var anyConfig = rapid.SampledFrom([]string{"a", "b", "c", "typo", crashes, ails})

// A request may be refused, as one may come at any moment.
func (r *rig) randomActions() map[string]func(*rapid.T) {
	request := func(request control.Request) func(*rapid.T) { return func(*rapid.T) { _ = r.request(request) } }
	return map[string]func(*rapid.T){
		"publish":   func(rt *rapid.T) { r.publish(anyConfig.Draw(rt, "config")); _ = r.request(refresh) },
		"force":     request(refreshForce),
		"confirm":   request(control.Request{Verb: control.Confirm}),
		"rollback":  request(control.Request{Verb: control.Rollback}),
		"power cut": func(*rapid.T) { r.bootAsExplained() },
		"wait": func(rt *rapid.T) {
			r.pass(rapid.SampledFrom([]time.Duration{3 * time.Second, 20 * time.Second, 100 * time.Second}).Draw(rt, "pause"))
		},
		"apply": func(rt *rapid.T) {
			_ = r.request(applying(anyConfig.Draw(rt, "config"), rapid.SampledFrom([]time.Duration{0, time.Minute}).Draw(rt, "within")))
		},
		"fault": func(rt *rapid.T) {
			fault := rapid.SampledFrom([]string{"", "", "", "lease", "routerd", "server", "controller"}).Draw(rt, "fault")
			r.sim.noLease, r.sim.crashing, r.sim.broken = fault == "lease", fault == "routerd", map[string]string{"controller": "ntp"}[fault]
			r.setServerDown(fault == "server")
		},
	}
}

// bootAsExplained boots as far as the hand-over, and holds the node to what explain said of its disks.
func (r *rig) bootAsExplained() {
	r.powerOn()
	seed := r.t.TempDir()
	putFiles(r.t, seed, files{"meta-data": "", "user-data": r.seed["user-data"]})
	said, err := explain.Node(r.t.Context(), explain.Options{Seed: seed, StateDisk: r.disk, Fetch: true, MACs: []string{"ens3=" + firstMAC}})
	if err != nil {
		r.fail.Fatalf("%v", err)
	}
	for r.node.facts.Done.Handover.Serial == 0 {
		r.turn(longEnough)
	}
	got := r.desired.Status
	// Only the node can see that it has no lease.
	got.Problems = slices.DeleteFunc(got.Problems, func(p diag.Problem) bool { return p.Code == "no_address" })
	if said.Hostname != got.Hostname || said.Config != got.Config || !slices.Equal(said.SSHKeys, got.SSHKeys) || codes(said) != codes(got) {
		r.fail.Fatalf("explain said:\n%sthe node says:\n%s", said.Text(), got.Text())
	}
}
