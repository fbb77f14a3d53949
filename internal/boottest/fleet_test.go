//go:build system

package boottest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const threeNodeFleet = `version: 1
base_url: http://10.0.2.100/
defaults: {ssh_key: ops.pub, user_data: common.yaml}
nodes:
  - {hostname: by-url, config: configs/router.yaml, mac: "bc:24:11:00:00:07", address: 10.0.2.77/24, gateway: 10.0.2.2}
  - {hostname: by-disk, config: configs, delivery: disk, format: vfat}
  - {hostname: by-customize, config: configs, delivery: customize}
`

const fleetRouter = "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: fleet}\nspec: {resources: []}"

// TestFleetBoots gives each node nothing but what the commands wrote.
func TestFleetBoots(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{
		"fleet.yaml": threeNodeFleet, "ops.pub": newKey(t).public, "common.yaml": "#cloud-config\nruncmd: [echo ran >/run/common]\n",
		"configs/router.yaml": fleetRouter, "configs/secrets/wg/Key-1.private": "s3cret",
	})
	in := func(name string) string { return filepath.Join(dir, name) }
	cli(t, "keygen", "-o", in("release"))
	cli(t, "fleet", in("fleet.yaml"), "--sign-key", in("release.key"), "-o", in("out"))

	check := func(g *guest, hostname string, source status.ConfigSource) status.Status {
		s := g.wantOK(hostname)
		if s.Config.Source != source || len(s.SSHKeys) != 1 || s.UserData.Size != len(readFile(g.t, in("common.yaml"))) {
			g.t.Errorf("want the config from %s, one key and the operator's document, got:\n%s", source, s.JSON())
		}
		g.want("cat /run/common /usr/local/etc/routerd/router.yaml", "ran\n"+fleetRouter)
		if source == status.FromConfigDisk {
			g.want("cat /usr/local/etc/routerd/secrets/wg/Key-1.private", "s3cret")
		}
		return s
	}
	t.Run("url", func(t *testing.T) {
		t.Parallel()
		g := boot(t, vm.Options{
			Disks: []vm.Disk{{Path: in("out/by-url/cidata.iso")}}, NICs: []vm.NIC{{MAC: "bc:24:11:00:00:07"}},
			Handler: http.FileServerFS(os.DirFS(in("out/www"))),
		})
		if s := check(g, "by-url", status.FromURL); !strings.HasSuffix(s.Config.URL, "/by-url/"+s.Config.SHA256+".tar.zst") {
			t.Errorf("%s is not named after its digest", s.Config.URL)
		}
	})
	t.Run("disk", func(t *testing.T) {
		t.Parallel()
		g := boot(t, vm.Options{Disks: []vm.Disk{{Path: in("out/by-disk/cidata.img")}, {Path: in("out/by-disk/config.iso")}}})
		check(g, "by-disk", status.FromConfigDisk)
		// The node reads these disks itself, so this is the kernel's only look at them.
		g.want("mount -r -L ROUTERD_CONFIG /mnt; stat -c '%a %U' /mnt/secrets/wg/Key-1.private; umount /mnt", "400 root")
		g.want("mount -r -L CIDATA /mnt; ls /mnt; umount /mnt", "meta-data\nuser-data")
	})
	t.Run("customize", func(t *testing.T) {
		t.Parallel()
		own := in("out/by-customize")
		cli(t, "customize", image(t), "--seed", own+"/cidata.iso", "--config", own+"/config.iso", "-o", in("own.iso"))
		check(boot(t, vm.Options{Image: vm.Disk{Path: in("own.iso"), Bus: vm.USB}}), "by-customize", status.FromConfigDisk)
	})
}
