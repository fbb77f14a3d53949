//go:build system && slow

package boottest

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestProvenNodeOutlastsTheOutsideWorld(t *testing.T) {
	t.Parallel()
	n := newTrialNode(t, "")
	serverIsDown(n)
	uplinkIsDown(n)
	crashLoopStartsLate(n, 600)
}

func serverIsDown(n *trialNode) {
	n.powerOn(vm.Options{})
	n.wantSurvived(n.status(), "fetch_failed", "config:     cache")
	wantSiteConfig(n.guest, "good")
}

func uplinkIsDown(n *trialNode) {
	n.powerOn(vm.Options{NICs: []vm.NIC{{Silent: true}}, Handler: folderHandler(n.t, n.www)})
	if s := n.status(); !s.Problems.Has("unreachable") || !s.Config.Proven || s.Config.Source != status.FromCache {
		n.t.Errorf("want the proven config with no address, got:\n%s", s.Text())
	}
	wantSiteConfig(n.guest, "good")
	n.must(n.Unsilence(n.ctx(), 0))
	n.eventually("routerd-bootstrap status --wait --check")
}

// Every third config fails its trial. The cuts fall anywhere from the request to past the verdict.
func TestPowerCutsDuringTrials(t *testing.T) {
	t.Parallel()
	disks := []vm.Disk{seedDisk(t, "state", "--size", "64M"), seedDisk(t, "cidata", "--hostname", "cut")}
	g := boot(t, vm.Options{Disks: disks})
	g.wantOK("cut")
	g.ask("apply "+g.stage("first", siteConfig("first")), 0)
	proven, start := "second", time.Now()
	g.ask("apply "+g.stage(proven, siteConfig(proven)), 0)
	trial, outcomes := time.Since(start), map[string]int{}
	for i := range 21 {
		name, allowed := fmt.Sprint("try", i), []string{proven}
		config := siteConfig(name)
		if i%3 == 2 {
			config += absentToken
		} else {
			allowed = append(allowed, name)
		}
		g.sh("systemd-run -q routerd-bootstrap apply " + g.stage(name, config))
		delay := rand.N(trial * 5 / 4)
		time.Sleep(delay)
		g.PowerCut()

		g = boot(t, vm.Options{Disks: disks})
		s := g.wantOK("cut")
		runs := strings.TrimPrefix(g.sh("cat /usr/local/etc/routerd/secrets/wg.key"), "secret of ")
		if t.Logf("cut after %v of %v: runs %s", delay, trial, runs); !s.Config.Proven || !slices.Contains(allowed, runs) {
			t.Fatalf("want one of %v, proven, got %s:\n%s", allowed, runs, s.Text())
		}
		wantSiteConfig(g, runs)
		outcomes[map[bool]string{true: "old", false: "new"}[runs == proven]]++
		proven = runs
	}
	t.Logf("the next boot ran: %v", outcomes)
}

// An upgrade can be undone.
func TestReleasedImageOpensOurStateDisk(t *testing.T) {
	t.Parallel()
	released := releasedImage(t)
	n := newTrialNode(t, "  keep_links: ["+firstCard+"]\n")
	n.publish("next", siteConfig("next"))
	before := n.ask("refresh", 0)
	n.disks = n.disks[:1]
	n.powerOn(vm.Options{Image: vm.Disk{Path: released}})
	if s := n.wantOK("tried"); s.Config.Source != status.FromCache || s.Config.SHA256 != before.Config.SHA256 || !slices.Equal(s.HostKeys, before.HostKeys) {
		t.Errorf("before:\n%safter:\n%s", before.Text(), s.Text())
	}
	if got, err := n.ssh(n.login, "root", "cat /usr/local/etc/routerd/secrets/wg.key"); got != "secret of next" {
		t.Errorf("over SSH the secret is %q: %v", got, err)
	}
	n.powerOn(vm.Options{})
	n.wantOK("tried")
	wantSiteConfig(n.guest, "next")
}

// releasedImage is built by the first release, out of this repository's history.
func releasedImage(t *testing.T) string {
	const release = "6a5c416583d2c19a07ae38bbcec8505afa59f810"
	dir := t.TempDir()
	host(t, "sh", "-ec", `git -C "$1" archive -o "$3/source.tar" "$2"; cd "$3"; tar -xf source.tar; make -s programs`, "sh", testenv.Path(t), release, dir)
	path := filepath.Join(dir, "released.iso")
	host(t, filepath.Join(dir, "bin", "routerd-iso"), buildArgs(t, "-o", path)...)
	return path
}
