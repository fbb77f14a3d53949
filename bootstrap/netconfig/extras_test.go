package netconfig

import (
	"fmt"
	"strings"
	"testing"
)

// settings returns the lines of the profiles that say how links are found and addressed.
func settings(c Config) string {
	var lines []string
	for _, profile := range c.Profiles() {
		for line := range strings.Lines(string(profile.Content)) {
			switch key, _, _ := strings.Cut(line, "="); key {
			case "Name", "Kind", "Id", "VLAN", "Bridge", "Bond", "Mode", "Address", "Gateway", "GatewayOnLink", "DNS", "Domains", "MTUBytes":
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return strings.Join(lines, " ")
}

// wantReading checks the settings, and that there is one problem that matches says, or none for "".
func wantReading(t *testing.T, text, want, says string) {
	t.Helper()
	config, problems := Parse("f", []byte(text))
	if got := settings(config); got != want {
		t.Errorf("%s\n got %s\nwant %s", text, got, want)
	}
	severity, reason, _ := strings.Cut(says, ": ")
	if says == "" && problems != nil || says != "" && (len(problems) != 1 || string(problems[0].Severity) != severity || !strings.Contains(problems.Error(), reason)) {
		t.Errorf("%s\nwant %q, got %v", text, says, problems)
	}
}

func TestAGatewayOutsideTheNetworksIsOnTheLink(t *testing.T) {
	for _, c := range []struct {
		link, via string
		onLink    bool
		says      string
	}{
		{"addresses: [10.1.0.5/24]", "10.1.0.1", false, ""},
		{"addresses: [10.1.0.5/32]", "169.254.1.1", true, ""},
		{"addresses: [10.1.0.5/24]", "169.254.1.1", true, ""},
		{"addresses: [10.1.0.5/32], dhcp6: true", "10.9.0.1", true, ""},
		{"addresses: ['2001:db8::5/128'], dhcp4: true", "2001:db8:f::1", true, ""},
		{"dhcp4: true", "10.9.0.1", true, ""},
		{"addresses: [10.1.0.5/24]", "fe80::1", false, ""},
		{"addresses: [10.1.0.5/24]", "10.9.0.1", true, "warning: outside the link's networks"},
		{"addresses: [10.1.0.5/24]", "10.1.0.5", false, "warning: not another host"},
	} {
		config, problems := Parse("f", fmt.Appendf(nil, "version: 2\nethernets: {e: {%s, routes: [{to: default, via: '%s'}]}}", c.link, c.via))
		_, reason, _ := strings.Cut(c.says, ": ")
		if got := settings(config); !strings.Contains(got, "Gateway="+c.via) || strings.Contains(got, "GatewayOnLink") != c.onLink {
			t.Errorf("%v gives %s", c, got)
		}
		if problems.HasErrors() || (problems == nil) != (c.says == "") || !strings.Contains(problems.Error(), reason) {
			t.Errorf("%v gives %v", c, problems)
		}
		if strings.Contains(string(config.Marshal()), "on-link: true") != c.onLink {
			t.Errorf("%v is written as\n%s", c, config.Marshal())
		}
	}
	wantReading(t, "version: 1\nconfig:\n- {type: physical, name: e, subnets: [{type: static, address: 10.1.0.5/32}]}\n- {type: route, network: 0.0.0.0/0, gateway: 10.9.0.1}",
		"Name=e Address=10.1.0.5/32 Gateway=10.9.0.1 GatewayOnLink=true", "")
}

func TestAnExtraCostsOnlyItself(t *testing.T) {
	const kept = "Name=e Address=10.1.0.5/24"
	for _, c := range [][3]string{
		{"routes: [{to: default, via: 10.1.0.1, table: 254}]", " Gateway=10.1.0.1", ""},
		{"routes: [{to: 0.0.0.0/0, via: 'fe80::1%e'}]", " Gateway=fe80::1", ""},
		{"routes: [{to: default, via: 10.1.0.2, table: 9}, {to: default, via: 10.1.0.1}]", " Gateway=10.1.0.1", "warning: main table"},
		{"routes: [{to: 10.0.0.0/8, type: blackhole}]", "", "warning: unicast"},
		{"routes: [{to: default, via: 10.1.0.255}]", "", "warning: not another host"},
		{"routes: [{to: 10.0.0.0/8, via: [10.1.0.1]}]", "", "error: not an IP address"},
		{"routes: [{to: '::/0', via: 10.1.0.1}]", "", "error: family"},
		{"nameservers: {addresses: [127.0.0.1], search: ['~.', '~lab.example']}", " DNS=127.0.0.1 Domains=~. ~lab.example", ""},
		{"nameservers: {addresses: [dns.example, 10.1.0.53]}", " DNS=10.1.0.53", "error: not an IP address"},
		{"nameservers: {addresses: [0.0.0.0]}", "", "warning: name server"},
		{"macaddress: '02:00:00:00:00:01'", "", "warning: match:"},
		{"mtu: 7", "", "error: MTU"},
		{"mtu: jumbo", "", "error: mtu must be"},
	} {
		wantReading(t, "version: 2\nethernets: {e: {addresses: [10.1.0.5/24], "+c[0]+"}}", kept+c[1], c[2])
	}
	wantReading(t, "version: 2\nethernets: {e: {addresses: [10.1.0.5/24, 224.0.0.5/24]}}", kept, "warning: no host can have")
	wantReading(t, "version: 2\nethernets: {e: {addresses: [10.1.0.0/24]}}", "Name=e Address=10.1.0.0/24", "warning: network or its broadcast")
	wantReading(t, "version: 1\nconfig: [{type: physical, name: e, subnets: [{type: static, address: 10.1.0.5/24, gateway: x}]}]", kept, "error: not an IP address")
	wantReading(t, "iface e inet static\n address 10.1.0.5/24\n gateway nowhere\n", kept, "error: gateway: it is not")
	wantReading(t, "iface e inet static\n address 10.1.0.5/24\niface e inet6 v4tunnel\n", kept, "error: subnet's type")
	wantReading(t, `{"links": [{"id": "e", "ethernet_mac_address": "020000000001"}], "services": [{"type": "dns", "address": "x"}],
"networks": [{"link": "e", "type": "ipv4", "ip_address": "10.1.0.5/24"}]}`, "Address=10.1.0.5/24", "error: not an IP address")
}

func TestWhatIsNoCard(t *testing.T) {
	const vlan = "Name=eno2.30 Kind=vlan Id=30 Name=eno2.30 Address=10.1.0.5/24 Name=eno2 VLAN=eno2.30"
	for _, c := range [][3]string{
		{"version: 2\nethernets: {lo: {addresses: [127.0.0.1/8, '::1/128']}}", "", ""},
		{"version: 2\nethernets: {id: {match: {name: lo}, addresses: [10.255.0.1/32]}}", "", "warning: loopback"},
		{"iface lo inet loopback\niface lo:1 inet static\n address 10.255.0.1/32\n", "", "warning: loopback"},
		{"version: 2\nethernets: {eno2.30: {addresses: [10.1.0.5/24]}}", vlan, ""},
		{"version: 2\nethernets: {eno2.30: {addresses: [10.1.0.5/24]}, up: {match: {name: eno2}}}", vlan, ""},
		{"iface eno2.30 inet static\n address 10.1.0.5/24\n", vlan, ""},
		{"iface vlan7 inet dhcp\n vlan-raw-device e\n", "Name=vlan7 Kind=vlan Id=7 Name=vlan7 Name=e VLAN=vlan7", ""},
		{"iface br0 inet dhcp\n bridge_ports e\n", "Name=br0 Kind=bridge Name=br0 Name=e Bridge=br0", ""},
		{"iface b0 inet dhcp\n bond-slaves e\n bond-mode 4\n", "Name=b0 Kind=bond Mode=802.3ad Name=b0 Name=e Bond=b0", ""},
	} {
		wantReading(t, c[0], c[1], c[2])
	}
}

func TestAnotherKindOfFileIsNamed(t *testing.T) {
	for text, name := range map[string]string{
		"[connection]\nid=wan\n\n[ipv4]\nmethod=auto\n":            "NetworkManager",
		"[Match]\nName=e\n\n[Network]\nDHCP=yes\n":                 "systemd-networkd",
		"DEVICE=e\nBOOTPROTO=dhcp\n":                               "ifcfg",
		"config interface 'wan'\n\toption proto 'dhcp'\n":          "OpenWrt",
		"interfaces:\n  - name: e\n    type: ethernet\n":           "nmstate",
		"/ip address\nadd address=10.1.0.5/24 interface=e\n":       "RouterOS",
		"set interfaces ethernet eth0 address dhcp\n":              "VyOS",
		"interface Gi0/0\n ip address 10.1.0.5 255.255.255.0\n!\n": "Cisco",
		"interface e\nstatic ip_address=10.1.0.5/24\n":             "dhcpcd",
		"ip addr add 10.1.0.5/24 dev e\n":                          "ip commands",
		"#cloud-config\nhostname: a\n":                             "user-data",
	} {
		wantReading(t, text, "", "error: "+name)
	}
	wantReading(t, "network: {version: 2}\nethernets: {e: {dhcp4: true}}", "", `warning: "ethernets" is outside`)
}
