//go:build system

package boottest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// operatorsPart is user-data whose script hangs until the test lets it go.
const operatorsPart = `Content-Type: multipart/mixed; boundary=PART
MIME-Version: 1.0

--PART
Content-Type: text/cloud-config

#cloud-config
user: ops
password: ops-password
chpasswd: {expire: false}
users:
  - default
  - {name: noc, groups: [watchers], sudo: "ALL=(root) NOPASSWD: /usr/bin/id", plain_text_passwd: noc-password, ssh_authorized_keys: [NOC_KEY]}
timezone: Asia/Tokyo
manage_etc_hosts: true
bootcmd:
  - rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
write_files:
  - {path: /etc/apt/sources.list.d/site.list, content: "deb [trusted=yes] http://10.0.2.100/ ./\n"}
  - {path: /home/noc/.config/site/tool, content: PLANTED, owner: "noc:watchers", permissions: "4750"}
  - {path: /usr/share/site-package/note, content: " and deferred", append: true, defer: true}
packages: [site-package]
runcmd:
  - cd /root
  - [cp, /usr/share/site-package/note, from runcmd]
  - echo PLANTED
  - sleep 1234 &
--PART
Content-Type: text/x-shellscript

#!/bin/sh
touch /root/script-started
until [ -e /root/let-go ]; do sleep 1; done
--PART--
`

func TestTheOperatorsPart(t *testing.T) {
	t.Parallel()
	ops, noc := newKey(t), newKey(t)
	dir := writeFiles(t, map[string]string{"user-data": strings.Replace(operatorsPart, "NOC_KEY", noc.public, 1)})
	seed := seedDisk(t, "cidata", "--hostname", "op01", "--ssh-key", ops.pubPath, "--allow-secrets", "--user-data", filepath.Join(dir, "user-data"))
	g := boot(t, vm.Options{Disks: []vm.Disk{seed}, Handler: packageRepository(t)})

	g.eventually("test -e /root/script-started")
	g.want("systemctl is-active routerd.service", "active")
	for _, c := range []struct {
		key                 sshKey
		user, command, want string
	}{
		{ops, "ops", "sudo -n id -un", "root"},
		{noc, "noc", "id -Gn; sudo -n id -un; sudo -n true 2>/dev/null || echo refused", "noc watchers\nroot\nrefused"},
	} {
		if got, err := g.ssh(c.key, c.user, c.command); got != c.want {
			t.Errorf("%s as %s, while the script hangs: got %q, want %q: %v", c.command, c.user, got, c.want, err)
		}
	}
	if _, err := g.ssh(ops, "root", "true"); err == nil || !strings.Contains(err.Error(), "Permission denied") {
		t.Errorf("logging in as root with the login user's key: %v", err)
	}
	g.sh("touch /root/let-go")
	g.wantOK("op01")

	g.want("cat '/root/from runcmd'", "packaged and deferred")
	g.want("cd /home/noc; stat -c '%U %a' . .config .config/site/tool | cut -d' ' -f1; stat -c '%G %a' .config/site/tool", "noc\nnoc\nnoc\nwatchers 4750")
	g.want("passwd -S ops | cut -d' ' -f2; passwd -S noc | cut -d' ' -f2", "P\nL")
	g.want("date +%Z; grep 127.0.1.1 /etc/hosts; pgrep -cxf 'sleep 1234'", "JST\n127.0.1.1 op01\n1")
	g.want("(journalctl; cat /run/routerd/bootstrap-status.json) | grep -e 'PLANTE[D]' -e '[sc]-password' || true", "")
}

// packageRepository serves an apt repository that holds site-package.
func packageRepository(t *testing.T) http.Handler {
	const control = "Package: site-package\nVersion: 1\nArchitecture: all\nMaintainer: test <test@example.net>\nDescription: test\n"
	tree, www := writeFiles(t, map[string]string{"DEBIAN/control": control, "usr/share/site-package/note": "packaged"}), t.TempDir()
	host(t, "chmod", "-R", "a+rX", tree)
	host(t, "dpkg-deb", "--root-owner-group", "--build", tree, filepath.Join(www, "site.deb"))
	deb := []byte(readFile(t, filepath.Join(www, "site.deb")))
	index := fmt.Appendf(nil, "%sFilename: site.deb\nSize: %d\nSHA256: %s\n", control, len(deb), bundle.Digest(deb))
	if err := os.WriteFile(filepath.Join(www, "Packages"), index, 0o644); err != nil {
		t.Fatal(err)
	}
	return http.FileServer(http.Dir(www))
}
