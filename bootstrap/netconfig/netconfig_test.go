package netconfig

import (
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the expected profiles in testdata")

var cards = []NIC{{"ens18", "BC:24:11:00:00:07", "virtio_net"}, {"ens19", "52:54:00:12:34:56", "e1000"}, {"ens20", "52:54:00:12:34:57", "e1000"}}

// samples returns the archives in testdata: an input, then the profiles it gives.
func samples(t testing.TB) map[string]*txtar.Archive {
	paths, _ := filepath.Glob("testdata/*.txtar")
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		archives[path] = archive
	}
	if len(archives) == 0 {
		t.Fatal("no samples")
	}
	return archives
}

func TestProfiles(t *testing.T) {
	for path, want := range samples(t) {
		for _, input := range []string{string(want.Comment), "\ufeff" + strings.ReplaceAll(string(want.Comment), "\n", "\r\n")} {
			config, problems := Parse(path, []byte(input))
			config, missing := config.Bind(cards)
			if len(problems)+len(missing) > 0 {
				t.Error(problems, missing)
			}
			got := &txtar.Archive{Comment: want.Comment}
			for _, profile := range config.Profiles() {
				got.Files = append(got.Files, txtar.File{Name: profile.Name, Data: profile.Content})
			}
			if *update {
				if err := os.WriteFile(path, txtar.Format(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(txtar.Format(want)), string(txtar.Format(got))); diff != "" {
				t.Errorf("%s: %s", path, diff)
			}
		}
	}
}

func TestNothingToConfigure(t *testing.T) {
	for _, text := range []string{"", "{}", "network: {config: disabled}", "version: 1\nconfig:\n- type: nameserver\n  address:\n  search:\n", "auto lo\niface lo inet loopback\n"} {
		if config, problems := Parse("f", []byte(text)); config.Links != nil || problems != nil {
			t.Errorf("%q gives %+v, %v", text, config, problems)
		}
	}
}

func TestABadLinkStaysOnDHCP(t *testing.T) {
	const v1 = "version: 1\nconfig:\n- {type: physical, name: good, subnets: [{type: dhcp}]}\n- "
	const v2 = "version: 2\nethernets:\n  good: {dhcp4: yes}\n  "
	for text, says := range map[string]string{
		v1 + "{type: physical, name: a, mac_address: nonsense}":                                               "not a MAC address",
		v1 + "{type: physical, name: a, subnets: [{type: static, address: 192.0.2.7}]}":                       "prefix length",
		v1 + "{type: physical, name: a, subnets: [{type: static, address: 192.0.2.7, netmask: 255.0.255.0}]}": "prefix length",
		v1 + "{type: physical, name: a, subnets: [{type: pppoe}]}":                                            "subnet's type",
		v1 + "{type: physical, name: good}":                                                                   "repeats",
		v1 + "{type: physical, name: \"a\\nDHCP=yes\"}":                                                       "name or driver",
		v1 + "{type: infiniband, name: a}":                                                                    "its type",
		v1 + "{type: vlan, name: a, vlan_id: 7, vlan_link: absent}":                                           "not defined",
		v1 + "{type: route, network: 10.0.0.0/8}":                                                             "this route's gateway",
		v1 + "{type: nameserver, address: [\"fe80::1%a=b\"]}":                                                 "not an IP address",
		v1 + "{type: nameserver, search: [\"a=b\"]}":                                                          "not a domain",
		v2 + "a: {addresses: [192.0.2.7]}":                                                                    "prefix length",
		v2 + "a: {mtu: 7}":                                                                                    "MTU",
		v2 + "a: {routes: [{to: '::/0', via: 192.0.2.1}]}":                                                    "family",
		"version: 2\nethernets: {good: {dhcp4: yes}, a: {}}\nvlans:\n  v: {link: a, id: 5000}":                "1 to 4094",
		`{"links": [{"id": "good", "ethernet_mac_address": "bc2411000007"},` + "\n\n\n" + `{"id": "a"}], "networks": [{"link": "good", "type": "ipv4_dhcp"}]}`: "neither a name nor",
	} {
		config, problems := Parse("f", []byte(text))
		if len(problems) != 1 || problems[0].Code != "network_config_invalid" || problems[0].Line != 4 || !strings.Contains(problems[0].Message, says) {
			t.Errorf("%s\nwant an error on line 4 about %q, got %v", text, says, problems)
		}
		if len(config.Links) != 1 || config.Links[0].ID != "good" {
			t.Errorf("%s\nleaves %+v", text, config.Links)
		}
	}
	if _, problems := Parse("f", []byte("version: 3")); !strings.Contains(problems.Error(), `"version: 2"`) {
		t.Errorf("an unknown version gives %v", problems)
	}
}

func TestWarnings(t *testing.T) {
	config, problems := Parse("f", []byte("version: 2\nethernets: {a: {match: {macaddress: 02-00-00-00-00-01}, dhcp4: true, adresses: []}}"))
	if problems.HasErrors() || !strings.Contains(problems.Error(), `did you mean "addresses"?`) {
		t.Errorf("a misspelt key gives %v", problems)
	}
	config, problems = config.Bind(cards)
	if !problems.Has("network_link_missing") || !strings.Contains(string(config.Profiles()[0].Content), "MACAddress=02:00:00:00:00:01\n") {
		t.Errorf("an absent card gives %+v, %v", config, problems)
	}
}

func TestMarshalIsReadBack(t *testing.T) {
	gateway := netip.MustParseAddr("192.0.2.1")
	want := Config{Links: []Link{{
		ID: "eth0", Kind: Ethernet, MAC: "52:54:00:12:34:56", DHCP6: true, Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.8/24")},
		Routes: []Route{DefaultRoute(gateway), {To: netip.MustParsePrefix("10.0.0.0/8"), Metric: 5}}, DNS: []netip.Addr{gateway}, Search: []string{"no"},
	}}}
	got, problems := Parse("f", want.Marshal())
	diff := cmp.Diff(want, got, cmp.Comparer(func(a, b netip.Addr) bool { return a == b }), cmp.Comparer(func(a, b netip.Prefix) bool { return a == b }))
	if diff != "" || problems != nil {
		t.Fatal(diff, problems)
	}
	if gateways := got.Links[0].Gateways(); len(gateways) != 1 || gateways[0] != gateway {
		t.Errorf("gateways %v", gateways)
	}
}

// FuzzNetworkConfig checks that no input adds a line of its own to a profile, or
// gives one that would match every link.
func FuzzNetworkConfig(f *testing.F) {
	for _, sample := range samples(f) {
		f.Add(sample.Comment)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		config, _ := Parse("f", data)
		config, _ = config.Bind(cards)
		for _, profile := range config.Profiles() {
			text := string(profile.Content)
			if strings.HasPrefix(text, "[Match]\nType=") || strings.Contains(text, "=invalid ") {
				t.Fatalf("bad profile:\n%s", text)
			}
			for line := range strings.SplitSeq(text, "\n") {
				if line != "" && !madeOf(line, "[]=:./_-*?~ ") || strings.Count(line, "=") > 1 {
					t.Fatalf("bad line %q", line)
				}
			}
		}
	})
}
