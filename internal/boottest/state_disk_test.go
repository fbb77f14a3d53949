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

// siteConfig is a router.yaml that keeps the card on DHCP. A route bears its name.
func siteConfig(name string) string {
	return routerYAML(name, managedLink("wan", firstCard), netResource("DHCPv4Client", "wan-dhcpv4", "interface: wan"),
		netResource("IPv4Route", name, "type: blackhole, destination: 203.0.113.0/24"))
}

// site is a config server with good and bad bundles, and a state disk that the
// node st01 has booted with once.
type site struct {
	www       string
	digests   map[string]string
	publicKey string
	login     sshKey
	stateDisk string
	hostKey   string
}

const showHostKey = "ssh-keyscan -t ed25519 127.0.0.1 2>/dev/null | grep -o 'AAAA.*'"

func newSite(t *testing.T) *site {
	s := &site{www: t.TempDir(), digests: map[string]string{}, login: newKey(t)}
	key := filepath.Join(t.TempDir(), "release")
	s.publicKey = strings.TrimSpace(cli(t, "keygen", "-o", key))
	for name, config := range map[string]string{
		"first":    siteConfig("first"),
		"second":   siteConfig("second"),
		"forged":   siteConfig("forged"),
		"rejected": siteConfig("rejected") + netResource("BGPRoutr", "typo", ""),
	} {
		dir := writeFiles(t, map[string]string{"router.yaml": config, "secrets/wg.key": "secret of " + name})
		s.digests[name] = cli(t, "bundle", dir, "--sign-key", key+".key", "-o", filepath.Join(s.www, name))[:64]
	}
	host(t, "cp", filepath.Join(s.www, "first.minisig"), filepath.Join(s.www, "forged.minisig"))

	state := seedDisk(t, "state", "--size", "32M")
	g := boot(t, vm.Options{Handler: s.server(), Disks: []vm.Disk{state, s.seed(t, "st01", "first", s.signed())}})
	if got := g.wantOK("st01").Config; got.Source != "url" || !got.Signed {
		t.Fatalf("want a signed config from the URL, got %+v", got)
	}
	wantSiteConfig(g, "first")
	g.eventually(showHostKey)
	s.stateDisk, s.hostKey = state.Path, g.sh(showHostKey)
	g.PowerCut()
	return s
}

func (s *site) server() http.Handler { return http.FileServer(http.Dir(s.www)) }

func (s *site) signed() string { return "  config_public_key: " + s.publicKey }

func (s *site) pinned(name string) string { return "  config_sha256: '" + s.digests[name] + "'" }

// seed points a node at a bundle. more continues the routerd key.
func (s *site) seed(t *testing.T, hostname, bundle, more string) vm.Disk {
	dir := writeFiles(t, map[string]string{"user-data": "#cloud-config\nrouterd:\n  config_url: http://10.0.2.100/" + bundle + "\n" + more + "\n"})
	return seedDisk(t, "cidata", "--hostname", hostname, "--ssh-key", s.login.pubPath, "--user-data", filepath.Join(dir, "user-data"))
}

// state returns a copy of the state disk, as the power cut left it.
func (s *site) state(t *testing.T) vm.Disk {
	path := filepath.Join(t.TempDir(), "state.img")
	if err := os.WriteFile(path, []byte(readFile(t, s.stateDisk)), 0o600); err != nil {
		t.Fatal(err)
	}
	return vm.Disk{Path: path, Writes: vm.Keep}
}

// wantSiteConfig checks that routerd runs the named bundle, with its secret.
func wantSiteConfig(g *guest, name string) {
	g.t.Helper()
	g.wantResources("Interface/wan", "DHCPv4Client/wan-dhcpv4", "IPv4Route/"+name)
	g.want("cd /usr/local/etc/routerd; cat router.yaml secrets/wg.key", siteConfig(name)+"secret of "+name)
	g.want("cd /usr/local/etc/routerd; stat -c %a router.yaml secrets secrets/wg.key; ls", "600\n700\n600\nrouter.yaml\nrouter.yaml.sample\nsecrets")
}

func (s *site) wantLogin(g *guest, hostname string) {
	g.t.Helper()
	if got, err := g.ssh(s.login, "root", "hostname"); got != hostname {
		g.t.Errorf("over SSH the hostname is %q, want %q: %v", got, hostname, err)
	}
}

// wantDegraded checks that the node fell back or lost something, and that both
// the status and the console say why.
func wantDegraded(g *guest, source, code string) {
	g.t.Helper()
	if s := g.status(); s.Result != status.Degraded || string(s.Config.Source) != source || !s.Problems.Has(code) {
		g.t.Fatalf("want result=degraded, a config from %s and %s, got:\n%s", source, code, s.JSON())
	}
	g.expect("routerd-bootstrap: result=degraded")
	if line := g.expect("\n"); !strings.Contains(line, code) {
		g.t.Errorf("the console's line does not name %s: %s", code, line)
	}
}

// refusal is a config that a node must not install.
type refusal struct{ bundle, settings, code string }

func (s *site) refusals() (wrongDigest, badSignature, rejected refusal) {
	return refusal{"second", s.pinned("forged"), "sha256_mismatch"},
		refusal{"forged", s.signed(), "signature_invalid"},
		refusal{"rejected", s.pinned("rejected"), "config_invalid"}
}

func (s *site) fallsBackToCache(t *testing.T, r refusal) {
	t.Run(r.code+" with a state disk", func(t *testing.T) {
		g := boot(t, vm.Options{Handler: s.server(), Disks: []vm.Disk{s.state(t), s.seed(t, "st01", r.bundle, r.settings)}})
		wantDegraded(g, "cache", r.code)
		wantSiteConfig(g, "first")
		g.want("cat /var/lib/routerd/validated-config/secrets/wg.key", "secret of first")
	})
}

func (s *site) fallsBackToDefault(t *testing.T, r refusal) {
	t.Run(r.code+" without a state disk", func(t *testing.T) {
		g := boot(t, vm.Options{Handler: s.server(), Disks: []vm.Disk{s.seed(t, "st01", r.bundle, r.settings)}})
		wantDegraded(g, "default", r.code)
		g.want("cd /usr/local/etc/routerd; grep -o DHCPv4Client router.yaml; grep -c "+r.bundle+" router.yaml || ls secrets", "DHCPv4Client\n0")
		s.wantLogin(g, "st01")
	})
}

func TestStateDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	t.Run("after a power cut, without seed or server", func(t *testing.T) {
		g := boot(t, vm.Options{Disks: []vm.Disk{s.state(t)}})
		if got := g.status(); got.Config.Source != "cache" || got.Config.SHA256 != s.digests["first"] || !got.Config.Signed {
			t.Errorf("want the first bundle from the cache, got:\n%s", got.JSON())
		}
		wantSiteConfig(g, "first")
		s.wantLogin(g, "st01")
		g.want(showHostKey, s.hostKey)
	})
	_, badSignature, rejected := s.refusals()
	s.fallsBackToCache(t, badSignature)
	s.fallsBackToDefault(t, rejected)
}
