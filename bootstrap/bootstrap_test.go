package bootstrap

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

const (
	named   = "#cloud-config\nhostname: rt07\n"
	started = "start routerd beside []"
	// The generated config leaves IPv6 to networkd.
	startedDefault = "start routerd beside [80-routerd-ipv6.network]"
	staticNetwork  = "version: 2\nethernets:\n  wan:\n    match: {macaddress: '" + firstMAC + "'}\n" +
		"    nameservers: {addresses: [192.0.2.53]}\n    addresses: [%s]\n"
)

var withKey = "ssh_authorized_keys: [" + publicKey(1) + "]\n"

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveConfig(t *testing.T) string {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, routerYAML) })
}

func TestSequence(t *testing.T) {
	m := newMachine(t)
	posted := make(chan []byte, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		m.record(r.Method + " " + r.URL.Path)
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			posted <- body
		}
		fmt.Fprint(w, routerYAML)
	})
	m.attachISO("vdb", "cidata", files{
		"meta-data":      "instance-id: i-1\n",
		"network-config": fmt.Sprintf(staticNetwork, "192.0.2.7/24"),
		"user-data": named + "ssh_authorized_keys: [" + publicKey(1) + "]\nbootcmd: [early]\nruncmd: [late]\n" +
			"routerd: {config_url: " + url + "/config, report_url: " + url + "/report}\n",
	})
	s := m.boot()

	wantVerdict(t, s, "result=ok hostname=rt07 provider=nocloud config=url")
	m.wantOrder("hostname rt07", "READY=1", "networkctl reload", "user command", "GET /config",
		"systemctl reload systemd-networkd.service", started, "user command", "POST /report")
	for name, want := range (files{
		"/etc/hostname": "rt07\n", "/root/.ssh/authorized_keys": publicKey(1) + "\n", configDir + "/router.yaml": routerYAML,
		"/dev/tty0": "\r\n" + s.Line() + "\r\n", "/dev/ttyS0": "\r\n" + s.Line() + "\r\n",
	}) {
		if got := m.read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if report, err := status.Parse(<-posted); err != nil || report.Summary() != s.Summary() || !report.Finished {
		t.Errorf("posted %+v, %v", report, err)
	}
	if log := m.log.String(); !strings.Contains(log, `vdb: iso9660, label "cidata"`) {
		t.Errorf("the log does not say which disks were examined:\n%s", log)
	}
	if err := Run(t.Context(), m.Host); err == nil || !strings.Contains(err.Error(), "already run") {
		t.Errorf("a second run gave %v", err)
	}
}

func TestBootcmdWaitsForStaticAddressesOnly(t *testing.T) {
	const bootcmd, slow, never = "bootcmd: [early]\n", 5, math.MaxInt
	static := fmt.Sprintf(staticNetwork, "192.0.2.7/24, '2001:db8::7/64', 'fe80::7/64'")
	for name, c := range map[string]struct {
		userData, network string
		// looks is how often the node must look before the last address is there.
		looks          int
		hasAll, gaveUp bool
	}{
		"a slow networkd": {bootcmd, static, slow, true, false},
		"no cable":        {bootcmd, static, never, false, true},
		"a lease":         {bootcmd, "", never, false, false},
		"no bootcmd":      {"runcmd: [late]\n", static, never, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if m.Limits.Static = time.Minute; c.looks == never {
				m.Limits.Static = time.Millisecond
			}
			var looks atomic.Int64
			var hadAll atomic.Bool
			m.Addresses = func() map[netip.Addr]string {
				if looks.Add(1) < int64(c.looks) {
					return addresses("192.0.2.7", "ens3")()
				}
				return addresses("192.0.2.7", "ens3", "2001:db8::7", "ens3")()
			}
			m.RunCommand = func(context.Context, cloudconfig.Command) error {
				m.record("user command")
				hadAll.Store(looks.Load() >= int64(c.looks))
				return nil
			}
			m.embed(files{"user-data": named + withKey + c.userData, "network-config": c.network})
			m.boot()
			m.wantOrder("user command")
			if log := m.log.String(); hadAll.Load() != c.hasAll || strings.Contains(log, "a static address of the seed is not set") != c.gaveUp {
				t.Errorf("the command had every address: %v; the log:\n%s", hadAll.Load(), log)
			}
		})
	}
}

func TestAnotherMachineIsLeftAlone(t *testing.T) {
	t.Parallel()
	// Any use of the host's functions would be a nil dereference.
	host := &Host{Root: t.TempDir()}
	for _, command := range []func(context.Context, *Host) error{Run, Rescue} {
		if err := command(t.Context(), host); err == nil || !strings.Contains(err.Error(), "not booted from a routerd-iso image") {
			t.Errorf("got %v", err)
		}
	}
	if entries, _ := os.ReadDir(host.Root); len(entries) > 0 {
		t.Errorf("it wrote %v", entries)
	}
}

func TestNothingToFetchNeedsNoAddress(t *testing.T) {
	m := newMachine(t)
	m.Addresses = func() map[netip.Addr]string {
		if !slices.Contains(m.history(), startedDefault) {
			return nil
		}
		return addresses("192.0.2.7", "ens3")()
	}
	m.addNIC("ens4", "52:54:00:00:00:02")
	wantVerdict(t, m.boot(), "result=ok hostname=routerd-live provider=none config=default", "hostname_missing")
	if config := m.read(configDir + "/router.yaml"); strings.Count(config, "kind: DHCPv4Client") != 2 {
		t.Errorf("want DHCP on both links:\n%s", config)
	}
}

func TestWhatOutlastsTheHandOver(t *testing.T) {
	t.Parallel()
	url := serveConfig(t)
	keep := named + "routerd: {config_url: " + url + ", keep_uplink_dhcp: true}\n"
	seeded := []string{"70-routerd-bootstrap-000.network"}
	ipv6 := append(slices.Clone(seeded), "80-routerd-ipv6.network")
	for name, c := range map[string]struct {
		userData, address, image, refuse string
		want                             []string
		problems                         string
		resolver, degraded               bool
	}{
		"nothing":                     {userData: named + "routerd: {config_url: " + url + "}\n", address: "192.0.2.7/24"},
		"the uplink's DHCP":           {userData: keep, want: []string{"80-routerd-keep-ens3.network"}},
		"keep_links":                  {userData: named + "routerd: {config_url: " + url + ", keep_links: [ens3]}\n", want: []string{"80-routerd-keep-ens3.network"}},
		"the uplink's static address": {userData: keep, address: "192.0.2.7/24", want: seeded},
		"the default's name servers":  {userData: named, address: "192.0.2.7/24", want: ipv6, resolver: true},
		"the default's IPv6 address":  {userData: named, address: "'2001:db8::7/64'", want: ipv6, resolver: true},
		"the default's far gateway":   {userData: named, address: "192.0.2.7/32]\n    routes: [{to: default, via: 198.51.100.1}", want: ipv6, resolver: true},
		"all, without routerd":        {userData: named, image: `{"format": 1}`, want: []string{"80-dhcp.network"}, problems: "routerd_absent"},
		"all, if routerd fails":       {userData: named, refuse: "systemctl start", want: []string{"80-dhcp.network"}, problems: "routerd_failed", degraded: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.addNIC("ens4", "52:54:00:00:00:02")
			seed := files{"user-data": c.userData}
			if c.address != "" {
				seed["network-config"] = fmt.Sprintf(staticNetwork, c.address)
			}
			if m.refuse = c.refuse; c.image != "" {
				m.put(files{imageinfo.NodeInfo: c.image})
			}
			m.embed(seed)
			m.Addresses = addresses("127.0.0.1", "ens3", "192.0.2.9", "ens4")
			s := m.boot()
			if !slices.Equal(m.profiles(), c.want) || codes(s) != c.problems || (s.Result != status.OK) != c.degraded {
				t.Errorf("profiles %v, want %v and %q\n%s", m.profiles(), c.want, c.problems, s.Text())
			}
			if uplink := m.read("/etc/systemd/network/80-routerd-keep-ens3.network"); uplink != "" && !strings.Contains(uplink, "MACAddress="+firstMAC) {
				t.Errorf("the uplink's profile is for another link:\n%s", uplink)
			}
			if got := strings.Contains(m.read("/run/systemd/resolved.conf.d/50-routerd-bootstrap.conf"), "DNS=192.0.2.53"); got != c.resolver {
				t.Errorf("the resolver has the seed's server: %v", got)
			}
		})
	}
}

func TestRouterdThatKeepsExitingGivesTheNetworkBack(t *testing.T) {
	m := newMachine(t)
	m.Failing = func(context.Context, string) bool { return true }
	m.start()
	m.awaitStatus(func(s status.Status) bool { return s.Result == status.Degraded && s.Problems.Has("routerd_failed") })
	m.await(func() bool { return slices.Equal(m.profiles(), []string{"80-dhcp.network"}) })
	m.wantOrder(startedDefault)
}

func TestNoConfigKeepsTheBootstrapNetwork(t *testing.T) {
	m := newMachine(t)
	m.put(files{routerdProgram: "#!/bin/sh\nexit 1\n"})
	m.embed(files{"user-data": named})
	wantVerdict(t, m.boot(), "result=failed hostname=rt07 provider=nocloud config=none problems=config_invalid")
	if !slices.Equal(m.profiles(), []string{"80-dhcp.network"}) || m.read(configDir+"/router.yaml") != "" || slices.Contains(m.history(), started) {
		t.Errorf("profiles %v after %q", m.profiles(), m.history())
	}
}

func TestClockStartsFromTheBuildTime(t *testing.T) {
	t.Parallel()
	for built, want := range map[string]bool{"2999-01-02": true, "2001-01-02": false} {
		m := anotherMachine(t)
		m.put(files{imageinfo.NodeInfo: `{"format": 1, "built": "` + built + `T00:00:00Z"}`})
		m.boot()
		if got := m.history()[0] == "clock "+built; got != want {
			t.Errorf("built %s: %q", built, m.history())
		}
	}
}

func TestNodeEnvStaysText(t *testing.T) {
	m := newMachine(t)
	const role = "a \"b\" $(touch x) `id` \\ ; #c"
	m.embed(files{"user-data": named + "routerd:\n  node_role: '" + role + "'\n  transport_secret_ref: vault://a/b\n"})
	m.boot()
	const script = `. "$0"; printf '%s|%s' "$ROUTERD_NODE_ROLE" "$ROUTERD_TRANSPORT_SECRET_REF"`
	shell := exec.CommandContext(t.Context(), "sh", "-c", script, m.path(nodeEnvFile))
	shell.Dir = t.TempDir()
	if out, err := shell.Output(); err != nil || string(out) != role+"|vault://a/b" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestRescue(t *testing.T) {
	m := newMachine(t)
	m.embed(files{"user-data": named + "bootcmd: [early]\nruncmd: [late]\n"})
	if err := Run(t.Context(), m.Host); err != nil {
		t.Fatal(err)
	}
	before, events := m.awaitStatus(isOK), len(m.history())
	if err := Rescue(t.Context(), m.Host); err != nil {
		t.Fatal(err)
	}
	s := m.awaitStatus(func(s status.Status) bool { return s.Finished })
	wantVerdict(t, s, "result=degraded hostname=rt07 provider=nocloud config=default problems=bootstrap_died")
	if since := m.history()[events:]; slices.Contains(since, "user command") || slices.Contains(since, stopped) || !slices.Equal(s.HostKeys, before.HostKeys) {
		t.Errorf("the rescue did %q, and has the host keys %v", since, s.HostKeys)
	}
}

func TestGeneratedConfigKeepsWhatTheSeedGaveALink(t *testing.T) {
	m := newMachine(t)
	m.embed(files{"user-data": named, "network-config": "version: 2\nethernets:\n  ens3:\n    dhcp4: true\n    mtu: 1400\n" +
		"    addresses: [192.0.2.7/24]\n    nameservers: {addresses: [192.0.2.53], search: [lab.example]}\n"})
	wantVerdict(t, m.boot(), "result=ok hostname=rt07 provider=nocloud config=default")
	got := m.read(configDir+"/router.yaml") + m.read("/run/systemd/resolved.conf.d/50-routerd-bootstrap.conf")
	for _, want := range []string{"kind: DHCPv4Client", "address: 192.0.2.7/24", "mtu: 1400", "DNS=192.0.2.53", "Domains=lab.example"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestRescueOfABootThatLeftNothing(t *testing.T) {
	m := newMachine(t)
	if err := Rescue(t.Context(), m.Host); err != nil {
		t.Fatal(err)
	}
	wantVerdict(t, m.awaitStatus(func(s status.Status) bool { return s.Finished }),
		"result=degraded hostname=routerd-live provider=none config=default problems=bootstrap_died", "hostname_missing")
	m.wantOrder("systemctl --no-block reload-or-restart ssh.service", startedDefault)
	if m.read(sshDir+"/ssh_host_ed25519_key") == "" {
		t.Error("sshd has no host key")
	}
}

func TestSlowDevicesAreNamed(t *testing.T) {
	m := newMachine(t)
	m.put(files{"/sys/bus/usb/devices/2-1:1.0/bInterfaceClass": "08\n", "/run/udev/queue": ""})
	m.embed(files{"user-data": named})
	wantVerdict(t, m.boot(), "result=ok hostname=rt07 provider=nocloud config=default", "disk_slow", "udev_slow")
}
