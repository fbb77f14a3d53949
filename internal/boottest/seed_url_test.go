//go:build system

package boottest

import (
	"testing"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestSeedURLInTheSerialAndAnExt4ConfigDisk(t *testing.T) {
	t.Parallel()
	www := writeFiles(t, map[string]string{"seed/user-data": "#cloud-config\nhostname: from-the-web\n"})
	disk := seedDisk(t, "config", "--format", "ext4", writeFiles(t, map[string]string{"router.yaml": linklessConfig("ext4"), "secrets/a": "b"}))
	before := readFile(t, disk.Path)

	g := boot(t, vm.Options{Disks: []vm.Disk{disk}, SMBIOS: []string{"type=1,serial=ds=nocloud;s=" + vm.ServerURL + "/seed"}, Handler: folderHandler(t, www)})
	g.wantOK("from-the-web")
	g.want("cd /usr/local/etc/routerd; cat router.yaml secrets/a", linklessConfig("ext4")+"b")
	g.eventually("! grep -q ext4 /proc/mounts")
	if readFile(t, disk.Path) != before {
		t.Error("the node wrote to its config disk")
	}
}
