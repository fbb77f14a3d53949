//go:build system

package boottest

import (
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// installFromCD returns a node that has installed itself, and its status before that.
func installFromCD(t *testing.T, firmware vm.Firmware) (*installedNode, sshKey, status.Status) {
	n, key := nodeOn(t, blankDisk(t, "4G")), newKey(t)
	config := writeFiles(t, map[string]string{"router.yaml": siteConfig("good"), "secrets/wg.key": "secret of good"})
	userData := writeFiles(t, map[string]string{"user-data": "#cloud-config\nwrite_files: [{path: /etc/site, content: from the seed}]\n"})
	n.guest = boot(t, vm.Options{Firmware: firmware, Disks: []vm.Disk{
		n.disk, seedDisk(t, "config", config),
		seedDisk(t, "cidata", "--hostname", "metal", "--ssh-key", key.pubPath, "--confirm-timeout", "5m", "--user-data", userData+"/user-data"),
	}})
	before := n.wantOK("metal")
	n.wantFailure("install /dev/vda", "nothing was written")
	n.wantFailure("install /dev/null --yes", "it is not a disk")
	n.wantFailure("upgrade /etc/site", "not installed on a disk")
	n.sh("mke2fs -q -L photos /dev/vda 8M; mount /dev/vda /mnt")
	n.wantFailure("install /dev/vda --yes --erase", "it is in use")
	n.sh("umount /mnt")
	n.wantFailure("install /dev/vda --yes", `labelled "photos"); pass --erase`)
	n.sh("blkdiscard -fz -l 16M /dev/vda; routerd-bootstrap install /dev/vda --yes")
	n.wantFailure("install /dev/vda5 --yes", "name the whole disk, /dev/vda")
	return n, key, before
}

func (n *installedNode) wantItself(key sshKey, before status.Status, slot string) {
	n.t.Helper()
	s := n.wantOK("metal")
	if s.Image.Slot != slot || !slices.Equal(s.HostKeys, before.HostKeys) || s.Config.SHA256 != before.Config.SHA256 || !s.Config.Proven {
		n.t.Fatalf("want slot %s. Before:\n%snow:\n%s", slot, before.Text(), s.Text())
	}
	wantSiteConfig(n.guest, "good")
	if got, err := n.ssh(key, "root", "cat /etc/site"); got != "from the seed" {
		n.t.Errorf("over SSH: %q, %v", got, err)
	}
}

func TestInstalledNodeIsItself(t *testing.T) {
	t.Parallel()
	n, key, before := installFromCD(t, vm.BIOS)
	n.PowerCut()
	host(t, "truncate", "--size", "6G", n.disk.Path)
	n.powerOn(vm.BIOS)
	n.wantItself(key, before, "a")
	checkHealthy(n.guest, "metal")
	n.want("df -BG --output=size /var/lib/routerd | tail -n 1", "4G")
	n.wantFailure("install /dev/vda --yes", "it is in use")
	n.PowerCut()
	if said := host(t, "sfdisk", "--verify", n.disk.Path); !strings.Contains(said, "No errors") {
		t.Errorf("sfdisk says:\n%s", said)
	}
	if said := cli(t, "verify", n.disk.Path); !strings.Contains(said, "ok      the bytes outside the files") {
		t.Errorf("verify says:\n%s", said)
	}
}
