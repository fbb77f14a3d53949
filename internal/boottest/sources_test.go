//go:build system

package boottest

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/source/sourcetest"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	firstCardMAC = "52:54:00:12:34:56"
	// leakMarker is planted wherever an operator might put a secret.
	leakMarker = "MARKER-51c9e0"
)

func folderHandler(t *testing.T, dir string) http.Handler {
	t.Helper()
	handler, err := vm.Folder(dir)
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

// localds makes a seed with cloud-localds, as an ISO or as vfat.
func localds(t *testing.T, filesystem, userData, metaData string) vm.Disk {
	t.Helper()
	dir := writeFiles(t, map[string]string{"user-data": userData, "meta-data": metaData})
	path := filepath.Join(dir, "seed.img")
	host(t, "env", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin", "cloud-localds", "--filesystem", filesystem, path, dir+"/user-data", dir+"/meta-data")
	return vm.Disk{Path: path}
}

// checkExplainAgrees compares a boot with what explain says of the same inputs.
func checkExplainAgrees(t *testing.T, booted status.Status, args ...string) {
	t.Helper()
	explained, err := status.Parse([]byte(cli(t, append([]string{"explain", "--json", "--fetch", "--image", image(t)}, args...)...)))
	if err != nil {
		t.Fatal(err)
	}
	// Only a running node knows these.
	ignored := []string{"HostKeys", "HostKey", "TimingsMS", "Retrying", "Config.Proven", "Image.ID", "Routerd", "Addresses", "UptimeS"}
	if booted.Config.Source == status.FromDefault {
		// The generated config names the guest's own links.
		ignored = append(ignored, "Config.SHA256")
	}
	if diff := cmp.Diff(booted, explained, cmpopts.IgnoreFields(status.Status{}, ignored...), cmpopts.IgnoreFields(diag.Problem{}, "Message")); diff != "" {
		t.Errorf("explain disagrees with the boot (-boot +explain):\n%s", diff)
	}
}

// checkNoLeak looks for the marker in everything that a node says.
func checkNoLeak(g *guest, elsewhere string) {
	g.t.Helper()
	said := g.sh("journalctl; routerd-bootstrap status; cat "+status.Path+" /etc/issue.d/* /run/motd.d/*") + g.Console.Text() + elsewhere
	for line := range strings.Lines(said) {
		if strings.Contains(line, leakMarker) {
			g.t.Errorf("leaked: %s", line)
		}
	}
}

const proxmoxNetwork = `version: 1
config:
    - type: physical
      name: eth0
      mac_address: '` + firstCardMAC + `'
      subnets:
      - type: static
        address: '10.0.2.77'
        netmask: '255.255.255.0'
        gateway: '10.0.2.2'
    - type: nameserver
      address:
      - '10.0.2.3'
      search:
      - 'lab.example'
`

// proxmoxSeed is a cloud-init drive as Proxmox makes it, with a snippet as vendor-data.
func proxmoxSeed(t *testing.T, key sshKey, snippet string) vm.Disk {
	t.Helper()
	dir := writeFiles(t, map[string]string{
		"user-data": "#cloud-config\nhostname: pve-rt07\nmanage_etc_hosts: true\nfqdn: pve-rt07.lab.example\nssh_authorized_keys:\n  - " +
			key.public + "\nchpasswd:\n  expire: False\nusers:\n  - default\npackage_upgrade: true\n",
		"meta-data":      "instance-id: 0123456789012345678901234567890123456789\n",
		"network-config": proxmoxNetwork,
		"vendor-data":    snippet,
	})
	path := filepath.Join(t.TempDir(), "cloudinit.iso")
	host(t, "genisoimage", "-quiet", "-iso-level", "3", "-R", "-V", "cidata", "-o", path, dir)
	if err := os.Truncate(path, 4<<20); err != nil {
		t.Fatal(err)
	}
	return vm.Disk{Path: path, Bus: vm.VirtioSCSI}
}

func TestProxmoxSeed(t *testing.T) {
	t.Parallel()
	key, www := newKey(t), t.TempDir()
	config := routerYAML("pve-rt07", managedLink("wan", firstCard), netResource("IPv4StaticAddress", "a", "interface: wan, address: 10.0.2.88/24"))
	cli(t, "bundle", writeFiles(t, map[string]string{"router.yaml": config, "secrets/wg.key": leakMarker}), "-o", www+"/b.tar.zst")
	seed := proxmoxSeed(t, key, "#cloud-config\n# "+leakMarker+"\nbootcmd: ['ip -o -4 address >/run/at-bootcmd']\nrouterd:\n  node_role: onprem-router\n"+
		"  config_url: "+vm.ServerURL+"/b.tar.zst?sig="+leakMarker+"\n  config_sha256: "+bundle.Digest([]byte(readFile(t, www+"/b.tar.zst")))+"\n"+
		"  report_url: "+vm.ServerURL+"/report?token="+leakMarker+"\n")
	reports, server := make(chan string, 10), http.NewServeMux()
	server.Handle("GET /", folderHandler(t, www))
	server.HandleFunc("POST /report", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reports <- string(body)
	})

	g := boot(t, vm.Options{Disks: []vm.Disk{seed}, Handler: server, Forwards: []vm.Forward{{GuestPort: 22, GuestAddress: "10.0.2.88"}}})
	s := g.wantOK("pve-rt07")
	t.Logf("timings: %v", s.TimingsMS)
	g.expect("routerd-bootstrap: result=ok hostname=pve-rt07 provider=nocloud config=url")
	g.wantResources("Interface/wan", "IPv4StaticAddress/a")
	g.want("cat /usr/local/etc/routerd/router.yaml", strings.TrimSpace(config))
	g.want(`tr '\0' '\n' </proc/$(systemctl show -P MainPID routerd)/environ | grep ROUTERD_NODE_ROLE`, "ROUTERD_NODE_ROLE=onprem-router")
	g.want("cd /usr/local/etc/routerd; stat -c %a router.yaml secrets secrets/wg.key; cat secrets/wg.key", "600\n700\n600\n"+leakMarker)
	g.want("grep -o '10\\.0\\.2\\.[0-9]*/24' /run/at-bootcmd", "10.0.2.77/24")
	if got, err := g.ssh(key, "root", `ip -o -4 address | grep -o '10\.0\.2\.[0-9]*/24'`); got != "10.0.2.88/24" {
		t.Errorf("want routerd's address alone, got %q, %v", got, err)
	}
	g.want("systemctl restart routerd; routerd-bootstrap status | grep ^result", "result:     ok")
	g.want("grep -a -c 'routerd-bootstrap: result=ok' /dev/vcs1", "1")
	checkHealthy(g, "pve-rt07")
	checkExplainAgrees(t, s, "--seed", seed.Path, "--serve", www)
	select {
	case report := <-reports:
		if posted, err := status.Parse([]byte(report)); err != nil || posted.Summary() != s.Summary() {
			t.Errorf("report_url got %s", report)
		}
		checkNoLeak(g, report)
	case <-g.ctx().Done():
		t.Error("report_url got nothing")
	}
}

// The guest is given a metadata address, but its hardware names no cloud.
func TestConfigStickBeatsTheURLOnUnknownHardware(t *testing.T) {
	t.Parallel()
	key := newKey(t)
	seed := localds(t, "iso", "#cloud-config\nrouterd: {config_url: "+vm.ServerURL+"/router.yaml}\n", "local-hostname: from-provider\n")
	stick := seedDisk(t, "config", "--format", "vfat", "--ssh-key", key.pubPath, writeFiles(t, map[string]string{"router.yaml": linklessConfig("stick")}))
	stick.Bus = vm.USB
	cloud := sourcetest.AWS(sourcetest.Instance{Hostname: "guessed"})

	g := boot(t, vm.Options{
		Disks: []vm.Disk{seed, stick}, Handler: cloud,
		SMBIOS: []string{"type=1,uuid=ec2e1916-0000-4000-8000-000000000000"}, KernelArgs: []string{"routerd.metadata_url=" + vm.ServerURL},
	})
	s := g.wantOK("from-provider")
	g.want("cat /usr/local/etc/routerd/router.yaml /root/.ssh/authorized_keys", linklessConfig("stick")+key.public)
	if s.Config.Source != status.FromConfigDisk || len(cloud.Requests()) > 0 {
		t.Errorf("after the requests %q:\n%s", cloud.Requests(), s.Text())
	}
	g.want("journalctl -o cat -u routerd-bootstrap | grep -ci '^examined /dev/s[rd].*label \"\\(cidata\\|routerd_con\\)\"'", "2")
	checkExplainAgrees(t, s, "--seed", seed.Path, "--config-disk", stick.Path, "--serve", t.TempDir())
}

func TestWrongDigestFromAFATSeed(t *testing.T) {
	t.Parallel()
	key, www := newKey(t), writeFiles(t, map[string]string{"router.yaml": linklessConfig("unwanted")})
	seed := localds(t, "vfat", "#cloud-config\nhostname: fat\nssh_authorized_keys: ["+key.public+"]\nrouterd:\n"+
		"  config_url: "+vm.ServerURL+"/router.yaml?sig="+leakMarker+"\n  config_sha256: "+bundle.Digest(nil)+"\n", "{}")

	g := boot(t, vm.Options{Disks: []vm.Disk{seed}, Handler: folderHandler(t, www)})
	s := g.status()
	g.expect("routerd-bootstrap: result=degraded hostname=fat provider=nocloud config=default problems=sha256_mismatch reason=")
	if got, err := g.ssh(key, "root", "grep -c unwanted /usr/local/etc/routerd/router.yaml || true"); got != "0" {
		t.Errorf("want a reachable node without the config, got %q, %v", got, err)
	}
	g.sh("systemctl restart serial-getty@ttyS0")
	g.expect("[sha256_mismatch]") // The banner after a login.
	checkExplainAgrees(t, s, "--seed", seed.Path, "--serve", www)
	checkNoLeak(g, "")

	g.sh("systemctl kill --kill-who=main -s KILL routerd-bootstrap")
	g.expect("problems=bootstrap_died,sha256_mismatch")
	if _, err := g.ssh(key, "root", "systemctl is-active routerd"); err != nil {
		t.Errorf("after the bootstrap's death: %v", err)
	}
}
