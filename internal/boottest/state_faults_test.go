//go:build system && slow

package boottest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestStateDiskFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	wrongDigest, badSignature, rejected := s.refusals()
	s.fallsBackToCache(t, wrongDigest)
	s.fallsBackToCache(t, rejected)
	s.fallsBackToDefault(t, wrongDigest)
	s.fallsBackToDefault(t, badSignature)
	t.Run("server down", s.serverDown)
	t.Run("clone", s.clone)
	t.Run("full", s.full)
	t.Run("read-only", s.readOnly)
	t.Run("corrupt", s.corrupt)
	t.Run("newer", s.newer)
}

// bootSecond boots st01 with a seed that asks for the second bundle.
func (s *site) bootSecond(t *testing.T, state vm.Disk, more string) *guest {
	return boot(t, vm.Options{Handler: s.server(), Disks: []vm.Disk{state, s.seed(t, "st01", "second", s.pinned("second")+"\n"+more)}})
}

func (s *site) serverDown(t *testing.T) {
	g := boot(t, vm.Options{Disks: []vm.Disk{s.state(t), s.seed(t, "st01", "first", s.signed())}})
	wantDegraded(g, "cache", "fetch_failed")
	wantSiteConfig(g, "first")
	g.eventually(showHostKey)
	g.want(showHostKey, s.hostKey)
}

func (s *site) clone(t *testing.T) {
	state := s.state(t)
	g := boot(t, vm.Options{Disks: []vm.Disk{state, seedDisk(t, "cidata", "--hostname", "st02")}})
	if got := g.status(); got.Config.Source != "default" || len(got.SSHKeys) > 0 || !got.Problems.Has("state_cloned") {
		t.Errorf("want a clone that inherits nothing, got:\n%s", got.JSON())
	}
	g.want("ls /usr/local/etc/routerd/secrets", "")
	if g.eventually(showHostKey); g.sh(showHostKey) == s.hostKey {
		t.Error("the clone has the same host key")
	}
	g.PowerCut()

	// The digest is pinned, so the config that comes back needs no server.
	g = boot(t, vm.Options{Disks: []vm.Disk{state, s.seed(t, "st01", "first", s.pinned("first"))}})
	g.wantOK("st01")
	wantSiteConfig(g, "first")
	g.eventually(showHostKey)
	g.want(showHostKey, s.hostKey)
}

func (s *site) full(t *testing.T) {
	g := s.bootSecond(t, s.state(t), "bootcmd: ['for size in 1M 1k; do dd if=/dev/zero of=/var/lib/routerd/fill$size bs=$size; sync; done']")
	wantDegraded(g, "url", "state_full")
	wantSiteConfig(g, "second")
	g.want("cd /var/lib/routerd/validated-config; sha256sum --quiet -c SHA256SUMS; cat secrets/wg.key", "secret of second")
	s.wantLogin(g, "st01")
	g.want("stat -c %s /var/lib/routerd/reserve; dmesg | grep 'EXT4-fs error' || rm /var/lib/routerd/fill*", "0")
	g.eventually("routerd-bootstrap status --wait --check && test -s /var/lib/routerd/reserve")
}

// The disk is as the power cut left it, so its journal cannot be replayed.
func (s *site) readOnly(t *testing.T) {
	g := s.bootSecond(t, vm.Disk{Path: s.state(t).Path, Writes: vm.Refuse}, "")
	wantDegraded(g, "url", "state_read_only")
	wantSiteConfig(g, "second")
	g.want("touch /var/lib/routerd/routerd-can-write", "")
	s.wantLogin(g, "st01")
}

func (s *site) corrupt(t *testing.T) {
	state := s.state(t)
	image := []byte(readFile(t, state.Path))
	clear(image[2048:]) // all but the superblock, which holds the label
	if err := os.WriteFile(state.Path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	g := s.bootSecond(t, state, "")
	wantDegraded(g, "url", "state_corrupt")
	wantSiteConfig(g, "second")
	s.wantLogin(g, "st01")
}

func (s *site) newer(t *testing.T) {
	state := vm.Disk{Path: filepath.Join(t.TempDir(), "state.img"), Writes: vm.Keep}
	host(t, "mke2fs", "-q", "-t", "ext4", "-L", "ROUTERD_STATE", "-d", writeFiles(t, map[string]string{"bootstrap-state.json": `{"format": 2}`}), state.Path, "16M")
	before := readFile(t, state.Path)
	g := s.bootSecond(t, state, "")
	wantDegraded(g, "url", "state_newer")
	wantSiteConfig(g, "second")
	g.sh("mkdir -p /var/lib/routerd; touch /var/lib/routerd/by-routerd; sync")
	if g.PowerCut(); readFile(t, state.Path) != before {
		t.Error("the disk was written to")
	}
}
