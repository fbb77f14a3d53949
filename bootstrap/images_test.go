package bootstrap

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/control"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/delta"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/medium/mediumtest"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// installedNode is a follower on an installed disk. The test stands in for GRUB.
type installedNode struct {
	follower
	boot    *os.File
	version int64
}

func newInstalledNode(t *testing.T, more string) *installedNode {
	n := &installedNode{follower: newFollower(t), boot: mediumtest.Disk(t, mediumtest.ISO(t, "v1", "", nil)), version: 10}
	n.seed["user-data"] = strings.TrimSuffix(n.seed["user-data"], "}\n") + more + "}\n"
	n.start(nil)
	n.wantSlot(bootenv.A, "")
	return n
}

// start boots the slot that GRUB would. fault, if set, is what is wrong with its image.
func (n *installedNode) start(fault func()) {
	var chosen bootenv.Slot
	testenv.Must(n.t, bootenv.Update(n.boot, func(env *bootenv.Env) { chosen, env.Next = cmp.Or(env.Next, env.Default), "" }))
	n.startFrom(chosen, fault)
}

func (n *installedNode) startFrom(slot bootenv.Slot, fault func()) {
	n.powerOn()
	n.put(files{medium.PlaceFile: `{"kind": "disc", "disk": "vdz", "slot": "` + string(slot) + `"}`})
	testenv.Must(n.t, os.Symlink(n.boot.Name(), n.path("/dev/vdz")))
	n.Limits.Fetch = time.Millisecond
	if n.node.applier.images.boot(&n.node.facts); fault != nil {
		fault()
	}
	n.pass(longEnough)
}

// orderImage publishes an order for a release, or for no image.
func (n *installedNode) orderImage(release string, iso []byte) {
	n.version++
	o := order.Order{Version: n.version}
	if release != "" {
		n.offer("/"+release, iso)
		n.offer("/"+release+delta.Extension, []byte("none"))
		o.Image = &order.Image{Object: order.Object{URL: release, SHA256: bundle.Digest(iso)}, Release: release}
	}
	n.order(o, "good")
	n.pass(longEnough)
}

func (n *installedNode) orderRelease(release string) {
	n.orderImage(release, mediumtest.ISO(n.t, release, "", nil))
}

func (n *installedNode) wantReboot(want bool) {
	n.t.Helper()
	if got := slices.ContainsFunc(n.history(), func(event string) bool { return strings.HasSuffix(event, " reboot") }); got != want {
		n.t.Fatalf("rebooting is %v:\n%s\n%s", got, n.status().Text(), &n.log)
	}
}

// wantSlot checks that the node has come to rest on a slot.
func (n *installedNode) wantSlot(slot bootenv.Slot, problems string) {
	n.t.Helper()
	n.want("good", "good", problems)
	n.wantReboot(false)
	if env, err := bootenv.Read(n.boot); err != nil || env.Default != slot || n.status().Image.Slot != string(slot) {
		n.t.Fatalf("want slot %s, got %+v, %v", slot, env, err)
	}
}

func (n *installedNode) rollBackImage() control.Reply {
	reply := make(chan control.Reply, 1)
	n.node.desk.answerAtOnce(&n.node.facts, control.Request{Verb: control.Rollback, OfImage: true}, reply)
	n.pass(time.Second)
	return <-reply
}

func TestAnOrderUpgradesAndTheOperatorGoesBack(t *testing.T) {
	n := newInstalledNode(t, "")
	if got := n.rollBackImage().Refusal; !strings.Contains(got, "no earlier image") {
		t.Errorf("got %q", got)
	}
	n.orderRelease("v2")
	n.want("good", "good", "image_pending")
	n.wantReboot(true)
	n.start(nil)
	n.wantSlot(bootenv.B, "")

	n.rollBackImage()
	n.wantReboot(true)
	n.start(nil)
	n.wantSlot(bootenv.A, "image_rolled_back")
	n.wantReason("another image than the order's was chosen")
	n.do(refreshForce, longEnough)
	n.wantReboot(true)
}

func TestAnImageThatIsWorseGetsOneBoot(t *testing.T) {
	for reason, fault := range map[string]func(*installedNode){
		"it keeps exiting":             func(n *installedNode) { n.sim.crashing = true },
		"controller/nat is Error":      func(n *installedNode) { n.sim.broken = "nat" },
		"no link has an address":       func(n *installedNode) { n.sim.noLease = true },
		"not accept the proven config": func(n *installedNode) { n.put(files{routerdProgram: "#!/bin/sh\n! grep -q IPv4Route \"$3\"\n"}) },
		"no longer answers":            func(n *installedNode) { n.setServerDown(true) },
		"crashed, hung or lost power":  nil,
	} {
		t.Run(reason, func(t *testing.T) {
			n := newInstalledNode(t, "")
			n.orderRelease("v2")
			if fault == nil {
				testenv.Must(t, bootenv.Update(n.boot, func(env *bootenv.Env) { env.Next = "" }))
			} else {
				n.start(func() { fault(n) })
				if n.wantReboot(true); n.status().Finished {
					t.Errorf("it gave a verdict on trial:\n%s", n.status().Text())
				}
			}
			n.sim.broken, n.sim.noLease = "", false
			n.setServerDown(false)
			for range 2 {
				n.start(nil)
				n.wantSlot(bootenv.A, "image_rolled_back")
				n.wantReason(reason)
			}
			n.orderImage("", nil)
			n.wantSlot(bootenv.A, "")
		})
	}
}

func TestAFaultFromBeforeDoesNotCountAgainstAnImage(t *testing.T) {
	n := newInstalledNode(t, "")
	n.sim.broken = "nat"
	n.pass(longEnough)
	n.orderRelease("v2")
	n.start(nil)
	n.wantSlot(bootenv.B, "routerd_unhealthy")
}

func TestAnImageWaitsForItsWindowAndCanBeWithdrawn(t *testing.T) {
	n := newInstalledNode(t, ", reboot_window: "+time.Now().UTC().Add(2*time.Hour).Format("15:04-")+time.Now().UTC().Add(3*time.Hour).Format("15:04"))
	n.orderRelease("v2")
	n.wantSlot(bootenv.A, "image_pending")
	n.wantReason("waits for the reboot_window")
	facts := n.node.facts
	if facts.Clock = facts.Clock.Add(150 * time.Minute); !decide.Decide(facts).Reboot {
		t.Error("it does not reboot in its window")
	}
	n.orderImage("", nil)
	n.start(nil)
	n.wantSlot(bootenv.A, "")
}

func TestABadImageInAnOrderIsRefusedOnce(t *testing.T) {
	n := newInstalledNode(t, "")
	n.orderImage("v2", mediumtest.ISO(t, "v2", "riscv64", nil))
	n.wantSlot(bootenv.A, "image_refused")
	n.offer("/v2", nil)
	n.pass(longEnough)
	n.wantReason(`it is for "riscv64"`)
}

func TestAnImageThatIsNotYetUploadedIsAskedForAgain(t *testing.T) {
	n, iso := newInstalledNode(t, ""), mediumtest.ISO(t, "v2", "", nil)
	n.order(order.Order{Version: 11, Image: &order.Image{Object: order.Object{URL: "v2", SHA256: bundle.Digest(iso)}}}, "good")
	n.pass(longEnough)
	n.wantSlot(bootenv.A, "fetch_failed")
	n.offer("/v2", iso)
	n.pass(longEnough)
	n.wantReboot(true)
}

func TestASlotThatGRUBFellBackToBecomesTheDefault(t *testing.T) {
	n := newInstalledNode(t, "")
	n.orderRelease("v2")
	n.start(nil)
	n.startFrom(bootenv.A, nil)
	n.wantSlot(bootenv.A, "image_rolled_back")
	n.wantReason("GRUB could not load it")
}

func TestANodeOnACDSaysThatItCannotUpgrade(t *testing.T) {
	f := newFollower(t)
	f.order(order.Order{Version: 11, Image: &order.Image{Object: order.Object{URL: "v2", SHA256: bundle.Digest(nil)}, Release: "v2"}}, "good")
	f.pass(longEnough)
	f.want("good", "good", "image_not_installed")
	testenv.WantError(t, f.node.facts.CanUpgrade(), "not installed on a disk")
}

func TestAnInstalledNodeIsItselfWithoutItsSeed(t *testing.T) {
	f := newFollower(t)
	before := f.status()
	f.disk = t.TempDir()
	testenv.Must(t, f.node.applier.carry(&f.node.facts, f.disk))
	f.seed = nil
	f.setServerDown(true)
	f.reboot()
	f.want("good", "good", "fetch_failed")
	if s := f.status(); s.Hostname != before.Hostname || *s.UserData.SHA256 != *before.UserData.SHA256 || !slices.Equal(s.HostKeys, before.HostKeys) {
		t.Errorf("before:\n%safter:\n%s", before.Text(), s.Text())
	}
}

func TestATrialThatGRUBDoesNotBeginIsGivenUp(t *testing.T) {
	n := newInstalledNode(t, "")
	n.orderRelease("v2")
	n.startFrom(bootenv.A, nil)
	n.wantSlot(bootenv.A, "image_rolled_back")
	n.wantReason("GRUB cannot write to this disk")
}

func TestASlotThatGRUBFellBackToIsKeptDespiteAFault(t *testing.T) {
	n := newInstalledNode(t, "")
	n.orderRelease("v2")
	n.start(nil)
	n.startFrom(bootenv.A, func() { n.sim.broken = "nat" })
	if env, err := bootenv.Read(n.boot); err != nil || env.Default != bootenv.A {
		t.Errorf("got %+v, %v", env, err)
	}
}
