//go:build system

package boottest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// trialNode is a guest with a state disk, whose config is whatever was last published.
type trialNode struct {
	*guest
	www   string
	login sshKey
	disks []vm.Disk
}

// newTrialNode boots it on the config "good". more continues the user-data's routerd key.
func newTrialNode(t *testing.T, more string) *trialNode {
	n := &trialNode{guest: &guest{t: t}, www: t.TempDir(), login: newKey(t)}
	if !realRouterd() {
		more += "  confirm_timeout: 45s\n"
	}
	dir := writeFiles(t, map[string]string{"user-data": "#cloud-config\nrouterd:\n  config_url: " + vm.ServerURL + "/bundle\n" + more})
	n.disks = []vm.Disk{
		seedDisk(t, "state", "--size", "64M"),
		seedDisk(t, "cidata", "--hostname", "tried", "--ssh-key", n.login.pubPath, "--user-data", filepath.Join(dir, "user-data")),
	}
	n.publish("good", siteConfig("good"))
	n.powerOn(vm.Options{Handler: folderHandler(t, n.www)})
	if s := n.wantOK("tried"); !s.Config.Proven || !s.Routerd.Healthy || len(s.Addresses) == 0 || s.Image.ID == "" {
		t.Fatalf("want a proven config on a healthy routerd, got:\n%s", s.JSON())
	}
	return n
}

func (n *trialNode) publish(name, config string) {
	dir := writeFiles(n.t, map[string]string{"router.yaml": config, "secrets/wg.key": "secret of " + name})
	cli(n.t, "bundle", dir, "-o", filepath.Join(n.www, "bundle"))
}

// powerOn cuts the power first, if it is on.
func (n *trialNode) powerOn(opts vm.Options) {
	if n.Machine != nil {
		n.PowerCut()
	}
	opts.Disks = n.disks
	n.guest = boot(n.t, opts)
}

// stage puts a config and its secret in a folder of the guest, and returns that.
func (g *guest) stage(name, config string) string {
	g.t.Helper()
	dir := "/root/" + name
	g.sh("mkdir -p " + dir + "/secrets; printf 'secret of " + name + "' >" + dir + "/secrets/wg.key")
	g.putFile(dir+"/router.yaml", config)
	return dir
}

// ask runs a command of routerd-bootstrap that waits for a verdict.
func (g *guest) ask(command string, exitStatus int) status.Status {
	g.t.Helper()
	result := g.try("routerd-bootstrap " + command + " --json")
	s, err := status.Parse(result.Stdout)
	if err != nil || result.Status != exitStatus {
		g.t.Fatalf("%s: exit status %d, want %d\n%s%s", command, result.Status, exitStatus, result.Stdout, result.Stderr)
	}
	return s
}

// awaitProblem waits until the status has a code, or no longer has it.
func (g *guest) awaitProblem(code string, present bool) status.Status {
	g.t.Helper()
	not := map[bool]string{false: "! "}[present]
	g.eventually(not + `grep -q '"code": "` + code + `"' ` + status.Path)
	return g.status()
}

// wantSurvived checks that the node is degraded for a reason, takes an SSH login, and has kept its good config.
func (n *trialNode) wantSurvived(s status.Status, code, reason string) {
	n.t.Helper()
	if s.Result != status.Degraded || !s.Problems.Has(code) || !strings.Contains(s.Text(), reason) {
		n.t.Fatalf("want degraded with %s and %q, got:\n%s", code, reason, s.Text())
	}
	n.t.Logf("%s", s.Line())
	if got, err := n.ssh(n.login, "root", "routerd-bootstrap status --check >/dev/null || echo $?"); got != "1" {
		n.t.Errorf("over SSH, status --check gave %q: %v", got, err)
	}
	n.want("cd /var/lib/routerd/validated-config; sha256sum --quiet -c SHA256SUMS; cat router.yaml secrets/wg.key", siteConfig("good")+"secret of good")
}
