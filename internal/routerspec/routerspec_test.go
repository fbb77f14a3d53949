package routerspec

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// config reads resources given as "Kind name spec", one a line from line 5 on.
func config(resources ...string) *Spec {
	text := "apiVersion: routerd.net/v1alpha1\nkind: Router\nspec:\n  resources:\n"
	for _, r := range resources {
		parts := strings.SplitN(r, " ", 3)
		text += fmt.Sprintf("  - {kind: %s, metadata: {name: %s}, spec: {%s}}\n", parts[0], parts[1], parts[2])
	}
	return Read("router.yaml", []byte(text))
}

func TestLinksAreThoseThatRouterdDoesNotCreate(t *testing.T) {
	s := config(
		"Interface wan ifname: ens18", "Interface again ifname: ens18", "Interface self ifname: lo", "Interface vlan ifname: ens19.7",
		"Interface spare ifname: ens21, when: {state: {role: {equals: master}}}",
		"Interface a ifname: wg0", "WireGuardInterface wg0 listenPort: 1",
		"Interface b ifname: br0", "Bridge lan ifname: br0",
		"Interface c ifname: ppp-isp", "PPPoESession isp interface: wan",
		"Interface d ifname: ds0", "DSLiteTunnel aftr tunnelName: ds0",
		"Interface e ifname: tailscale0", "TailscaleNode ts hostname: x",
		"Interface f ifname: vmac0", "VirtualAddress vip vrrp: {failoverVMAC: {interface: vmac0}}",
		"Interface g ifname: ppp-off", "PPPoESession off interface: wan, enabled: false",
	)
	if diff := cmp.Diff([]string{"ens18", "ens19.7"}, s.Links()); diff != "" {
		t.Error(diff)
	}
}

func TestDark(t *testing.T) {
	const link = "Interface lan ifname: ens19, managed: false"
	for want, cases := range map[int][][]string{
		1: {
			{link}, {"Interface lan ifname: ens19"}, {"Interface lan ifname: ens19, managed: true, owner: external"},
			{link, "DHCPv4Server d interface: lan"}, {link, "VirtualAddress v interface: lan, mode: vrrp"},
			{link, "VRF blue members: [lan]"}, {link, "PPPoESession p interface: lan, enabled: false"}, {link, "DHCPv4Client c interface: wan"},
		},
		0: {
			{"Interface lan ifname: ens19, managed: true"}, {link, "DHCPv4Client c interface: lan"}, {link, "IPv4StaticAddress a interface: ens19"},
			{link, "PPPoESession p interface: lan"}, {link, "Bridge br0 members: [lan]"}, {link, "DHCPv6PrefixDelegation pd interface: lan"},
			{link, "VirtualAddress v interface: lan"}, {link, "IPv6RAAddress ra interface: lan"},
		},
	} {
		for _, resources := range cases {
			if got := config(resources...).Dark(); len(got) != want {
				t.Errorf("%q: dark links are %q, want %d", resources, got, want)
			}
		}
	}
}

func summary(problems diag.List) (lines []string) {
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("%d %s %s; %s", p.Line, p.Code, p.Message, p.Hint))
	}
	return lines
}

func TestKeptLinksDrawNoWarning(t *testing.T) {
	s := config("Interface lan ifname: ens19", "Interface mgmt ifname: ens20")
	want := []string{"6 link_unaddressed Interface/mgmt leaves ens20 to the operating system, so it has no address once routerd starts; " +
		"give it an IPv4StaticAddress or a DHCPv4Client, or add ens20 to keep_links"}
	if diff := cmp.Diff(want, summary(s.DarkLinks(Kept{Links: []string{"ens19"}}))); diff != "" {
		t.Error(diff)
	}
	if got := s.DarkLinks(Kept{SomeUplink: true}); len(got) != 2 {
		t.Errorf("one uplink cannot be both links, yet the warnings are %v", got)
	}
	if got := s.DarkLinks(Kept{Links: []string{"ens19"}, SomeUplink: true}); got != nil {
		t.Errorf("the one link left may be the uplink, yet: %v", got)
	}
}

func TestAddresses(t *testing.T) {
	for resource, want := range map[string][2]bool{
		"DHCPv4Server d interface: lan":                                       {false, false},
		"IPv4StaticAddress a interface: self":                                 {false, false},
		"IPv4StaticAddress a interface: lan, when: {state: {a: {equals: b}}}": {false, false},
		"VirtualAddress v interface: lan, mode: vrrp":                         {false, false},
		"DHCPv4Client c interface: lan":                                       {true, false},
		"VirtualAddress v interface: lan, addressFrom: {resource: X/y}":       {true, false},
		"VirtualAddress v interface: lan, address: 192.0.2.1/32":              {true, true},
		"IPv4StaticAddress a interface: lan":                                  {true, true},
	} {
		if wanted, static := config("Interface self ifname: lo", resource).Addresses(); [2]bool{wanted, static} != want {
			t.Errorf("%s: wanted %v, static %v", resource, wanted, static)
		}
	}
}

func TestMissingSecrets(t *testing.T) {
	s := config(
		"BGPPeer a passwordFrom: {file: "+SecretsDir+"bgp/md5}",
		"BGPPeer b passwordFrom: {file: "+SecretsDir+"bgp/md5}",
		"ControlAPI api tokenFrom: {file: "+SecretsDir+"token}, tls: {certFile: /etc/ssl/api.pem, keyFile: secrets/api.key}",
		"WireGuardInterface wg0 privateKeyFile: "+SecretsDir+"wg0.key",
		"WireGuardInterface wg1 privateKeyFile: "+StateDir+"wg1.key",
		"WireGuardInterface wg2 privateKeyFile: /unused, privateKey: inline",
		"PPPoESession isp passwordFile: /unused, enabled: false",
		"VirtualAddress v vrrp: {authenticationFrom: {env: PASS}}, addressFrom: {resource: X/y}",
		"Plugin p env: {keyFile: /unused}", "LogSink l file: {path: /unused}",
	)
	got := s.MissingSecrets([]bundle.Secret{{Name: "token"}}, func(path string) bool { return path == "/etc/ssl/api.pem" })
	want := []string{
		"5 secret_missing BGPPeer/a needs " + SecretsDir + "bgp/md5, which the node does not have; add secrets/bgp/md5 to the config's folder",
		"7 secret_missing ControlAPI/api needs /secrets/api.key, which the node does not have; add the file to secrets/ in the config's folder, and write " + SecretsDir + "api.key",
		"8 secret_missing WireGuardInterface/wg0 needs " + SecretsDir + "wg0.key, which the node does not have, so routerd makes a new key at every boot and no peer knows it; " +
			"add secrets/wg0.key to the config's folder; or name a file in /var/lib/routerd/, which a state disk keeps",
	}
	if diff := cmp.Diff(want, summary(got)); diff != "" {
		t.Error(diff)
	}
}

func TestSameOutlastsRewriting(t *testing.T) {
	const text = "\ufeff# site\r\nkind:   Router\r\nbase: &b {at: 2026-01-01T00:00:00Z, none: , to: [2001:db8::1]}\r\nspec:\r\n    <<: *b\r\n    list:\r\n    - 'a'\r\n    - b\r\n"
	var tree yaml.Node
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}
	rewritten, err := yaml.Marshal(&tree)
	if err != nil || !Same([]byte(text), rewritten) || !Same([]byte("a: 1\nb: 2\n"), []byte("{b: 2, a: 1}")) {
		t.Errorf("the digest changed (%v):\n%s", err, rewritten)
	}
	if Same([]byte(text), bytes.Replace(rewritten, []byte("db8::1"), []byte("db8::2"), 1)) {
		t.Error("a changed address has the same digest")
	}
	for _, pair := range [][2]string{{"[a, b]", "[b, a]"}, {"[[a], b]", "[[a, b]]"}, {"{a: b}", "[a, b]"}, {"a: [", "b: ["}} {
		if Same([]byte(pair[0]), []byte(pair[1])) {
			t.Errorf("%q have one digest", pair)
		}
	}
}

func TestOtherTextAsksForNothing(t *testing.T) {
	for _, text := range []string{"", "a: [", "spec: 1", "spec: {resources: [1, ~, [], {kind: Interface}, {kind: Bridge, spec: 2}]}"} {
		s := Read("x", []byte(text))
		if wanted, _ := s.Addresses(); wanted || s.Links() != nil || s.Files() != nil || s.DarkLinks(Kept{}) != nil {
			t.Errorf("%q asks for something", text)
		}
	}
}

func TestSummary(t *testing.T) {
	got := config(
		"Interface wan ifname: ens18", "DHCPv4Client c interface: wan", "DHCPv6PrefixDelegation pd interface: wan",
		"DHCPv4Server d listenInterfaces: [ens19]", "DHCPv6Server off interface: wan, enabled: false", "IPv4StaticAddress a interface: ens20",
	).Summary(nil, nil)
	want := Summary{
		Digest: got.Digest, StartDigest: got.StartDigest, Links: []string{"ens18"}, WantsAddress: true, StaticAddress: true,
		Uses: map[string]Use{"ens18": {DHCPv4Client: true, DHCPv6Client: true, AcceptsRA: true}, "ens19": {DHCPv4Server: true}},
		Resources: []Declared{
			{ID: "Interface/wan", IfName: "ens18"}, {ID: "DHCPv4Client/c"}, {ID: "DHCPv6PrefixDelegation/pd"},
			{ID: "DHCPv4Server/d"}, {ID: "IPv4StaticAddress/a"}, {ID: "DHCPv6Server/off", Off: true},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestStartDigestFollowsOnlyWhatTakesARestart(t *testing.T) {
	const api = "ControlAPI api tokenFrom: {file: " + SecretsDir + "token}, tls: {certFile: /etc/api.pem}"
	digest := func(token, cert string, resources ...string) string {
		secrets := []bundle.Secret{{Name: "token", Data: []byte(token)}}
		return config(resources...).Summary(secrets, func(string) []byte { return []byte(cert) }).StartDigest
	}
	first := digest("a", "b", api)
	if digest("a", "b", "IPv4Route r destination: 0.0.0.0/0", api) != first {
		t.Error("another kind changed the digest")
	}
	for i, other := range []string{digest("x", "b", api), digest("a", "x", api), digest("a", "b", api, "DHCPv4Client c interface: wan")} {
		if other == first {
			t.Errorf("change %d left the digest as it was", i)
		}
	}
}
