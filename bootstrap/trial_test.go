package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/control"
)

var badConfigs = map[string]string{"typo": "InterfaceNotFound", crashes: "keeps exiting", ails: "nft failed"}

func TestBadConfigIsUndoneAndTriedOnce(t *testing.T) {
	t.Parallel()
	for name, reason := range badConfigs {
		t.Run(name, func(t *testing.T) {
			r := provenRig(t, "")
			r.publish(name)
			for _, trigger := range []func(){func() { r.do(refresh, longEnough) }, r.reboot} {
				trigger()
				r.want("good", "good", "config_rolled_back")
				r.wantReason(reason)
				if r.do(refresh, longEnough); r.tries(name) != 1 {
					t.Errorf("it was tried %d times", r.tries(name))
				}
			}
			if r.do(refreshForce, longEnough); r.tries(name) != 2 {
				t.Errorf("with force it was tried %d times", r.tries(name))
			}
			r.publish("mended")
			r.do(refresh, longEnough)
			r.want("mended", "mended", "")
		})
	}
}

func TestBadConfigWithNoProvenOne(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ running, problems string }{
		"typo": {"", "config_rolled_back"}, crashes: {"", "config_rolled_back"}, ails: {ails, "routerd_unhealthy"},
	} {
		r := newRig(t, "")
		r.publish(name)
		r.reboot()
		r.want(c.running, "", c.problems)
		if r.wantReason(badConfigs[name]); len(r.status().Addresses) == 0 {
			t.Errorf("%s left the node without an address", name)
		}
	}
}

func TestNothingSaysOKBeforeTheVerdict(t *testing.T) {
	t.Parallel()
	r := newRig(t, "  confirm_timeout: 3m\n")
	r.publish(ails)
	r.powerOn()
	if r.pass(170 * time.Second); r.status().Finished || r.status().Result == status.OK || r.read("/dev/ttyS0") != "" {
		t.Errorf("the console has %q, and the status is:\n%s", r.read("/dev/ttyS0"), r.status().JSON())
	}
	r.wantOrder("READY=1", started)
	r.pass(20 * time.Second)
	r.want(ails, "", "routerd_unhealthy")
}

func TestLiveChangeDoesNotRestartRouterd(t *testing.T) {
	r := provenRig(t, "")
	r.publish("next")
	r.do(refresh, 15*time.Second)
	if r.want("next", "next", ""); slices.Contains(r.history(), stopped) {
		t.Errorf("routerd was restarted: %q", r.history())
	}
	r.publish(cutsWayBack)
	r.do(refresh, longEnough)
	r.want("next", "next", "config_rolled_back")
	r.wantReason("no route to host")
}

func TestProvenConfigOutlastsTheOutsideWorld(t *testing.T) {
	r := provenRig(t, "")
	r.sim.noLease = true
	r.setServerDown(true)
	r.reboot()
	r.pass(2 * longEnough)
	if r.want("good", "good", "unreachable no_address fetch_failed"); len(r.sim.given) != 1 {
		t.Errorf("routerd was given %d configs", len(r.sim.given))
	}
	r.sim.noLease = false
	r.setServerDown(false)
	r.pass(time.Minute)
	r.want("good", "good", "")
}

func TestNewConfigGetsASecondChanceAfterAnOutage(t *testing.T) {
	r := provenRig(t, "")
	r.publish("next")
	r.sim.noLease = true
	r.reboot()
	r.want("good", "good", "config_rolled_back unreachable no_address")
	r.sim.noLease = false
	r.pass(longEnough)
	r.want("next", "next", "")
}

func TestErrorsOfTheProvenConfigDoNotCount(t *testing.T) {
	t.Parallel()
	for when, trigger := range map[string]func(*rig){"running": func(r *rig) { r.do(refresh, longEnough) }, "at boot": (*rig).reboot} {
		t.Run(when, func(t *testing.T) {
			r := provenRig(t, "")
			r.sim.broken = "ntp"
			r.pass(time.Minute)
			r.publish("next")
			trigger(r)
			r.want("next", "next", "routerd_unhealthy")
		})
	}
}

func TestLaterFaultsShowWithinAMinuteAndClear(t *testing.T) {
	r := provenRig(t, "  health_checks: [{run: probe}]\n")
	var probe error
	r.RunCommand = func(context.Context, cloudconfig.Command) error { return probe }
	r.pass(10 * time.Minute)
	for code, set := range map[string]func(bool){
		"routerd_failed":      func(on bool) { r.sim.crashing = on },
		"routerd_unhealthy":   func(on bool) { r.sim.mute = on },
		"unreachable":         func(on bool) { r.sim.noLease = on },
		"health_check_failed": func(on bool) { probe = map[bool]error{true: errors.New("exit status 1")}[on] },
	} {
		set(true)
		r.pass(time.Minute)
		if r.want("good", "good", code); slices.Contains(r.profiles(), "80-dhcp.network") != (code == "routerd_failed") {
			t.Errorf("with %s the profiles are %v", code, r.profiles())
		}
		set(false)
		r.pass(time.Minute)
		if r.want("good", "good", ""); len(r.profiles()) > 0 {
			t.Errorf("after %s the profiles are %v", code, r.profiles())
		}
	}
}

func TestRouterdThatNeverAnswers(t *testing.T) {
	t.Parallel()
	for busy, verdictAfter := range map[bool]time.Duration{false: 90 * time.Second, true: 390 * time.Second} {
		r := newRig(t, "")
		r.publish("good")
		r.powerOn()
		for r.sim.mute = true; !r.status().Finished; r.pass(5 * time.Second) {
			if busy {
				r.put(files{"/sys/fs/cgroup/system.slice/routerd.service/cpu.stat": fmt.Sprintln("usage_usec", r.now().Microseconds()/2)})
			}
		}
		if r.want("good", "good", "routerd_silent"); (r.now()-verdictAfter).Abs() > 10*time.Second || r.status().Result != status.OK {
			t.Errorf("busy is %v, and the verdict came after %v:\n%s", busy, r.now(), r.status().Text())
		}
	}
}

func TestLocalConfigOutlastsRebootsUntilTheSourceChanges(t *testing.T) {
	r := provenRig(t, "")
	r.do(applying("local", 0), time.Minute)
	r.reboot()
	r.do(refresh, time.Minute)
	if r.want("local", "local", ""); r.status().Config.Source != status.FromLocal {
		t.Error(r.status().Text())
	}
	r.publish("next")
	r.reboot()
	r.want("next", "next", "")
	r.do(control.Request{Verb: control.Rollback}, time.Minute)
	r.reboot()
	r.want("local", "local", "")
	r.do(refreshForce, time.Minute)
	r.want("next", "next", "")
}

func TestConfirm(t *testing.T) {
	r := provenRig(t, "")
	confirm, rollback := control.Request{Verb: control.Confirm}, control.Request{Verb: control.Rollback}
	for reason, request := range map[string]control.Request{"no config is waiting": confirm, "no earlier proven config": rollback, "unknown request": {Verb: "dance"}} {
		if err := r.request(request); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s gave %v", request.Verb, err)
		}
	}
	for problems, end := range map[string]func(){"config_rolled_back": func() { r.pass(2 * time.Minute) }, "": r.reboot} {
		r.do(applying("local", 5*time.Minute), 4*time.Minute)
		r.want("local", "good", "config_unconfirmed")
		end()
		r.want("good", "good", problems)
	}
	r.do(applying("local", time.Hour), time.Minute)
	r.do(rollback, time.Minute)
	r.want("good", "good", "")

	// A confirmation does not stand in for the checks.
	r.do(applying(ails, time.Hour), time.Second)
	r.do(confirm, longEnough)
	r.want("good", "good", "config_rolled_back")

	r.do(applying("local", 2*time.Minute), time.Minute)
	r.do(confirm, longEnough)
	r.want("local", "local", "")
}

func TestDrift(t *testing.T) {
	r := provenRig(t, "")
	r.sim.take(string(config("by-hand").Config), false)
	r.pass(time.Minute)
	r.want("good", "good", "config_drift")
	r.wantReason("routerd-bootstrap apply /usr/local/etc/routerd/router.yaml")
	r.do(refreshForce, time.Minute)
	if r.want("good", "good", ""); r.sim.running != string(config("good").Config) {
		t.Errorf("routerd runs:\n%s", r.sim.running)
	}
}

func TestCardThatAppearsJoinsTheGeneratedConfig(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.seed = files{"user-data": named}
	r.reboot()
	r.addNIC("ens4", "52:54:00:00:00:02")
	r.pass(time.Minute)
	if r.want("", "", ""); !strings.Contains(r.sim.running, "ifname: ens4") {
		t.Errorf("routerd runs:\n%s", r.sim.running)
	}
}

func TestInheritedFaultIsNeverCalledOK(t *testing.T) {
	r := provenRig(t, "")
	r.sim.broken = "ntp"
	r.pass(time.Minute)
	r.publish("next")
	r.do(refresh, 15*time.Second)
	r.want("next", "next", "routerd_unhealthy")
}

func TestRouterdThatHangsAtBootFailsTheTrial(t *testing.T) {
	r := provenRig(t, "")
	putFiles(t, r.disk, files{"routerd.db": "made"})
	r.publish(hangs)
	r.reboot()
	r.want("good", "good", "config_rolled_back")
	r.wantReason("does not answer")
}

func TestUnprovenConfigStaysUntilThereIsAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.publish(ails)
	r.reboot()
	r.setServerDown(true)
	r.do(refresh, time.Minute)
	r.want(ails, "", "routerd_unhealthy fetch_failed")

	r.setServerDown(false)
	r.do(refresh, time.Minute)
	r.do(applying("local-"+ails, 0), longEnough)
	r.want("local-"+ails, "", "routerd_unhealthy")
	r.publish("good")
	r.do(refresh, longEnough)
	r.want("good", "good", "")
}

func TestConfigsThatANewRouterdRejects(t *testing.T) {
	r := provenRig(t, "")
	r.do(applying("outdated", 0), time.Minute)
	r.powerOn()
	r.put(files{routerdProgram: "#!/bin/sh\n! grep -q outdated \"$3\"\n"})
	r.pass(longEnough)
	r.want("good", "good", "")
	if err := r.request(control.Request{Verb: control.Rollback}); err == nil || !strings.Contains(err.Error(), "routerd rejects") {
		t.Errorf("rollback gave %v", err)
	}
}

func TestFailedHandOverIsDoneAgain(t *testing.T) {
	r := provenRig(t, "")
	r.powerOn()
	r.refuse = "systemctl start routerd"
	r.pass(longEnough)
	if r.want("good", "good", "routerd_failed"); len(r.status().Addresses) == 0 {
		t.Error("the node has no address")
	}
	r.refuse = ""
	r.pass(time.Minute)
	r.want("good", "good", "")
}

func TestRefreshAfterTheConfigDiskIsEjected(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.seed = files{"user-data": "#cloud-config\n"}
	r.powerOn()
	r.attachISO("sr1", "ROUTERD_CONFIG", files{"router.yaml": string(config("good").Config), "secrets/key": "good", "user-data": named + withKey})
	r.do(refresh, longEnough)
	before := r.status()
	if err := os.RemoveAll(r.path("/sys/class/block/sr1")); err != nil {
		t.Fatal(err)
	}
	r.do(refresh, longEnough)
	if s := r.status(); r.installed() != "good" || s.Hostname != "rt07" || len(s.SSHKeys) == 0 || s.Result != status.OK {
		t.Errorf("before:\n%safter:\n%s", before.Text(), s.Text())
	}
}

func TestRouterdsBGPUnitStaysOnlyForBGP(t *testing.T) {
	t.Parallel()
	for _, withBGP := range []bool{false, true} {
		r, b := newRig(t, ""), config("good")
		if withBGP {
			b.Config = append(b.Config, "  - {apiVersion: net.routerd.net/v1alpha1, kind: BGPRouter, metadata: {name: core}, spec: {asn: 64512}}\n"...)
		}
		r.offer("/bundle", b.Config)
		r.powerOn()
		if err := r.write(bgpUnitFile, []byte("[Unit]\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		if r.pass(longEnough); !r.has(handedOverFile) || r.has(bgpUnitFile) != withBGP {
			t.Errorf("with BGP %v: handed over is %v, and the unit is there %v", withBGP, r.has(handedOverFile), r.has(bgpUnitFile))
		}
	}
}

// routerd answers some seconds before its DHCP client has the lease back.
func TestARetryWaitsForRouterdsLease(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.offer("/bundle", []byte("<html>"))
	r.powerOn()
	for !r.has(handedOverFile) {
		r.turn(longEnough)
	}
	r.node.facts.Limits.Address, r.sim.noLease = nodeLimits().Address, true
	r.setServerDown(true)
	r.pass(20 * time.Second)
	if s := r.desired.Status; !s.Problems.Has("config_invalid") {
		t.Errorf("the reason for the default config is lost:\n%s", s.Text())
	}
	r.pass(longEnough)
	if s := r.desired.Status; !s.Problems.Has("fetch_failed") {
		t.Errorf("the node never tried again:\n%s", s.Text())
	}
}
