package wiring_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
)

// plan has the cards ens1 to ens3.
func plan(t *testing.T, networkConfig string) wiring.Wiring {
	t.Helper()
	var cards []netconfig.NIC
	for i := 1; i <= 3; i++ {
		cards = append(cards, netconfig.NIC{Name: fmt.Sprint("ens", i), MAC: fmt.Sprint("52:54:00:00:00:0", i)})
	}
	w, problems := wiring.Plan([]byte("version: 2\n"+networkConfig), cards, []byte("[Network]\nDHCP=ipv4\n"))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return w
}

// wantText checks for each part, and for the absence of one that starts with "!".
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if part, not := strings.CutPrefix(part, "!"); strings.Contains(text, part) == not {
			t.Errorf("%q is there: %v\n%s", part, not, text)
		}
	}
}

// settings returns the last value of each key in each profile, which is the one that counts.
func settings(profiles []netconfig.Profile) string {
	var all strings.Builder
	for _, p := range profiles {
		last := ""
		for line := range strings.Lines(string(p.Content)) {
			if strings.HasPrefix(line, "DHCP=") {
				last = line
			} else {
				all.WriteString(line)
			}
		}
		all.WriteString(last)
	}
	return all.String()
}

func TestGeneratedConfigAndNetworkdShareEachLinkByFamily(t *testing.T) {
	w := plan(t, `ethernets:
  ens1:
    addresses: [192.0.2.7/32, "2001:db8::7/64"]
    routes: [{to: default, via: 198.51.100.1}, {to: "::/0", via: "2001:db8::1"}, {to: 203.0.113.0/24, via: 198.51.100.1, metric: 7}]
  ens2: {dhcp4: true, dhcp6: true}
`)
	wantText(t, string(w.Generate("rt07")), "address: 192.0.2.7/32", "destination: 198.51.100.1/32", "destination: 0.0.0.0/0",
		"destination: 203.0.113.0/24", "metric: 7", "routeMetric: 1024", "routeMetric: 1025", "!StaticRoute")
	wantText(t, settings(w.BesideGenerated()), "Address=2001:db8::7/64", "Gateway=2001:db8::1", "DHCP=ipv6", "DHCP=no", "!192.0.2.7", "!DHCP=ipv4", "!DHCP=yes")
}

func TestStackedLinksStayWithNetworkd(t *testing.T) {
	w := plan(t, "ethernets: {ens1: {}, ens2: {}}\nbonds: {bond0: {interfaces: [ens1, ens2], dhcp4: true}}\n")
	wantText(t, string(w.Generate("rt07")), "ifname: ens3", "!ens1", "!bond0")
	wantText(t, settings(w.BesideGenerated()), "Bond=bond0", "DHCP=ipv4")
	wantText(t, settings(w.Keep([]string{"bond0"}, nil)), "Kind=bond", "Bond=bond0", "DHCP=ipv4", "!00:03")
}

func TestKeptLinkHasNoSecondClient(t *testing.T) {
	w := plan(t, "ethernets: {ens1: {dhcp4: true, dhcp6: true}}\n")
	for _, c := range []struct {
		link string
		use  routerspec.Use
		want []string
	}{
		{"ens1", routerspec.Use{}, []string{"DHCP=yes", "!00:03"}},
		{"ens1", routerspec.Use{DHCPv4Client: true}, []string{"DHCP=ipv6"}},
		{"ens1", routerspec.Use{DHCPv6Client: true}, []string{"DHCP=ipv4", "DHCPv6Client=no"}},
		{"ens3", routerspec.Use{}, []string{"DHCP=ipv4", "MACAddress=52:54:00:00:00:03", "!00:01"}},
		{"ens3", routerspec.Use{DHCPv4Server: true, SendsRA: true}, []string{"DHCP=no", "IPv6AcceptRA=no"}},
	} {
		wantText(t, settings(w.Keep([]string{c.link}, map[string]routerspec.Use{c.link: c.use})), c.want...)
	}
}
