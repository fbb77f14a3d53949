//go:build system

package boottest

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/upgrade"
)

// installedNode is a guest whose only disk is an installed one.
type installedNode struct {
	*guest
	disk vm.Disk
	// www is what the guest finds at vm.ServerURL.
	www string
}

// blankDisk returns a sparse one, whose writes are kept.
func blankDisk(t *testing.T, size string) vm.Disk {
	path := filepath.Join(t.TempDir(), "disk.raw")
	host(t, "truncate", "--size", size, path)
	return vm.Disk{Path: path, Writes: vm.Keep}
}

func nodeOn(t *testing.T, disk vm.Disk) *installedNode {
	return &installedNode{guest: &guest{t: t}, disk: disk, www: t.TempDir()}
}

// newInstalledNode has yet to be powered on. Its disk is what build makes, with a seed inside the image.
func newInstalledNode(t *testing.T, hostname string) *installedNode {
	n := nodeOn(t, vm.Disk{Path: filepath.Join(t.TempDir(), "own.raw"), Writes: vm.Keep})
	seed := seedDisk(t, "cidata", "--hostname", hostname, "--confirm-timeout", "5m")
	cli(t, "customize", buildImage(t, "ab.raw", "--layout", "ab"), "--seed", seed.Path, "-o", n.disk.Path)
	return n
}

// powerOn cuts the power first, if it is on.
func (n *installedNode) powerOn(firmware vm.Firmware) {
	if n.Machine != nil {
		n.PowerCut()
	}
	n.guest = boot(n.t, vm.Options{Image: n.disk, Firmware: firmware, Handler: folderHandler(n.t, n.www)})
}

// publish builds a release with an overlay of those programs, and returns the arguments of upgrade for it.
func (n *installedNode) publish(release string, programs map[string]string, flags ...string) string {
	n.t.Helper()
	path := filepath.Join(n.www, release+".iso")
	buildRelease(n.t, path, release, programs, flags...)
	return vm.ServerURL + "/" + release + ".iso --sha256 " + readFile(n.t, path+".sha256")[:64]
}

func buildRelease(t *testing.T, path, release string, programs map[string]string, flags ...string) {
	t.Helper()
	overlay := writeFiles(t, programs)
	host(t, "chmod", "-R", "755", overlay)
	cli(t, append(buildArgs(t, flags...), "--release", release, "--overlay", overlay, "-o", path)...)
}

// failingRouterd accepts every config, and runs none.
var failingRouterd = map[string]string{"usr/local/sbin/routerd": "#!/bin/sh\n[ \"$1\" = validate ] || { echo this release is broken >&2; exit 1; }\n"}

func (g *guest) upgrade(args string) (result upgrade.Result) {
	g.t.Helper()
	start := time.Now()
	g.must(json.Unmarshal([]byte(g.sh("routerd-bootstrap upgrade --json "+args)), &result))
	g.t.Logf("%s: downloaded %d of %d bytes (%.2f%%), staged in %v", result.Release, result.Downloaded, result.Size,
		100*float64(result.Downloaded)/float64(result.Size), time.Since(start).Round(time.Second))
	return result
}

// rebootBy runs a command of routerd-bootstrap that reboots, whose answer may go down with the guest's agent.
func (g *guest) rebootBy(command string) {
	g.t.Helper()
	result, err := g.Exec(g.ctx(), "sh", "-c", "routerd-bootstrap "+command)
	if !errors.Is(err, vm.ErrRestarted) && (err != nil || result.Status != 0) {
		g.t.Fatalf("%s: exit status %d, %v\n%s%s", command, result.Status, err, result.Stdout, result.Stderr)
	}
}

// wantFailure runs a command of routerd-bootstrap that must fail for a reason.
func (g *guest) wantFailure(command, reason string) {
	g.t.Helper()
	if result := g.try("routerd-bootstrap " + command + " </dev/null"); result.Status != 1 || !strings.Contains(string(result.Stderr), reason) {
		g.t.Errorf("%s: exit status %d, want 1 and %q\n%s%s", command, result.Status, reason, result.Stdout, result.Stderr)
	}
}

// nextVerdict waits on the console, which outlasts reboots, for the first verdict of a later boot.
func (g *guest) nextVerdict() status.Status {
	g.t.Helper()
	g.expect("reboot: ")
	g.expect("routerd-bootstrap: result=")
	return g.status()
}

func (g *guest) wantSlot(s status.Status, slot string, result status.Result) {
	g.t.Helper()
	if s.Image.Slot != slot || s.Result != result {
		g.t.Fatalf("want %s on slot %s, got:\n%s", result, slot, s.Text())
	}
}
