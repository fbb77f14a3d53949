//go:build system && slow

package boottest

import (
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestRolloutUpgradesInstalledRouters(t *testing.T) {
	f := newFollowers(t)
	disk := buildImage(t, "ab.raw", "--layout", "ab")
	buildRelease(t, f.path("good.iso"), "good", map[string]string{"etc/motd": "An edit.\n"})
	buildRelease(t, f.path("bad.iso"), "bad", failingRouterd)
	stage := func(more, flags string) {
		testenv.WriteFiles(t, f.dir, map[string]string{"plain/router.yaml": siteConfig("good"), "fleet.yaml": "base_url: " + vm.ServerURL +
			"\ndefaults: {delivery: follow, follow_interval: 20s, confirm_timeout: 5m, config: plain, ssh_key: " + f.ann.pubPath + more + "}\nnodes: [{hostname: rt01}, {hostname: rt02}]\n"})
		f.run(0, "routerd-iso fleet fleet.yaml --sign-key release.key -o out "+flags)
	}
	f.run(0, "routerd-iso keygen -o release")
	stage("", "--make-host-keys")
	f.serve(f.port)
	var nodes []*guest
	for _, name := range []string{"rt01", "rt02"} {
		nodes = append(nodes, boot(t, vm.Options{
			Image: vm.Disk{Path: disk}, Disks: []vm.Disk{{Path: f.path("out/" + name + "/cidata.iso")}, {Path: f.path("out/" + name + "/config.iso")}},
			Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + f.port}),
		}))
	}
	wantRelease := func(n *guest, release, slot string) {
		t.Helper()
		if s := n.status(); s.Image.Release != release || s.Image.Slot != slot || !s.Routerd.Healthy {
			t.Errorf("want %s in slot %s, got:\n%s", release, slot, s.Text())
		}
	}
	nodes[0].wantOK("rt01")
	nodes[1].wantOK("rt02")
	f.run(0, allAreOK)

	stage(", image: good.iso", "--stage")
	f.wantSaid(f.run(0, "routerd-iso rollout out"), `(?s)^wave 1 of 2: rt01\nrt01: ok\nwave 2 of 2: rt02\nrt02: ok\n2 ok, 0 failed`)
	f.run(0, "routerd-iso status out --check")
	wantRelease(nodes[0], "good", "b")
	wantRelease(nodes[1], "good", "b")
	t.Log(nodes[0].sh("journalctl -q -o cat --merge -u routerd-bootstrap | grep 'were downloaded' || true"))

	stage(", image: bad.iso", "--stage")
	f.wantSaid(f.run(1, "routerd-iso rollout out"), `(?s)^wave 1 of 2: rt01\nrt01: it is degraded: went back from the image.*this release is broken.*1 still staged.*stopped at rt01\n$`)
	wantRelease(nodes[0], "good", "b")
	if s := nodes[1].wantOK("rt02"); len(s.Problems) > 0 {
		t.Errorf("the second node has heard of the bad image:\n%s", s.Text())
	}
}
