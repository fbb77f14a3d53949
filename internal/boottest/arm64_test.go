//go:build system && slow

package boottest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// The test is not parallel, as each of its two builds keeps a core busy.
func TestARM64(t *testing.T) {
	const registered = "ls /proc/sys/fs/binfmt_misc || true"
	before := host(t, "sh", "-c", registered)
	root, plain := newProject(t, "arch: arm64\npayload: routerd.tar.gz\n"), newProject(t, "arch: arm64\npayload: routerd.tar.gz\n")
	out := t.TempDir()
	host(t, "make", "-s", "-C", testenv.Path(t), "cross-programs", "stand-in", "ARCH=arm64", "BIN="+root.dir, "OUT="+out)
	host(t, "cp", standIn(t), root.path("routerd.tar.gz"))
	output(t, root.command("lock"))
	root.wantFailure(root.command("build", "-o", "out.iso"), "it is for another architecture", "routerd-linux-arm64.tar.gz")

	host(t, "cp", cmp.Or(os.Getenv("ROUTERD_ISO_TEST_PAYLOAD_ARM64"), filepath.Join(out, "stand-in-routerd.tar.gz")), root.path("routerd.tar.gz"))
	host(t, "cp", "-R", root.path("routerd.tar.gz"), root.path("linux_arm64"), root.path("image.lock.json"), plain.dir)
	var builds errgroup.Group
	args := []string{"build", "--locked", "--format", "iso,raw", "--layout", "ab", "-o", "arm"}
	for _, cmd := range []*exec.Cmd{root.command(args...), plain.inNamespaces("-m", asNobody("nobody:2000000:65536"), args...)} {
		builds.Go(func() error {
			said, err := cmd.CombinedOutput()
			t.Logf("%s", said)
			return err
		})
	}
	testenv.Must(t, builds.Wait())
	for _, name := range []string{"arm.iso", "arm.raw"} {
		if readFile(t, root.path(name+".sha256")) != readFile(t, plain.path(name+".sha256")) {
			t.Errorf("root's %s is not a plain user's; first in the ISO: %s", name, firstDifference(t, root.path("arm.iso"), plain.path("arm.iso")))
		}
		cli(t, "verify", root.path(name))
	}
	if after := host(t, "sh", "-c", registered); after != before {
		t.Errorf("the host's binfmt_misc had %q, and has %q", before, after)
	}

	seed := seedDisk(t, "cidata", "--hostname", "graviton", "--confirm-timeout", "5m")
	for _, name := range []string{"arm.iso", "arm.raw"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := cli(t, "run", plain.path(name), "--seed", seed.Path, "--cpus", "1", "--", "sh", "-ec",
				"test -d /sys/firmware/efi; routerd-bootstrap status --check >&2; uname -nm; systemctl is-active routerd serial-getty@ttyAMA0")
			if got != "graviton aarch64\nactive\nactive\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}
