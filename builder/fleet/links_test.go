package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestManifestDescribesEachMachine(t *testing.T) {
	s := newSite(t, map[string]string{
		"fleet.yaml": "defaults: {links: [wan, lan]}\nnodes: nodes.csv\n",
		"nodes.csv": "hostname;Links;mac;network_config;state;state_size\n" +
			"a;;BC-24-11-00-00-01;;;\n" +
			"b;lan, vmbr0.10 wan;;net.yaml;;1G\n" +
			"c;lan;;;no;\n",
		"net.yaml": "version: 2\nethernets:\n" +
			"  x: {match: {macaddress: 'bc:24:11:00:00:03'}, dhcp4: true}\n" +
			"  y: {match: {macaddress: 'bc:24:11:00:00:02'}, dhcp4: true}\n",
	})
	want(t, summary(s.try("fleet.yaml", Options{}).Problems), "")
	var got []string
	for _, n := range s.manifest() {
		got = append(got, fmt.Sprint(n.Links, n.MACs, n.StateBytes>>20))
	}
	want(t, got, []string{
		"[wan lan] [bc:24:11:00:00:01] 1024",
		"[lan vmbr0.10 wan] [bc:24:11:00:00:03 bc:24:11:00:00:02] 1024",
		"[lan] [] 0",
	})
}

func TestBadLinks(t *testing.T) {
	for links, reason := range map[string]string{
		`[wan, "$(id)"]`:           "a link's name is",
		`"wan/lan"`:                "a link's name is",
		strings.Repeat("lan ", 33): "33 names, and the limit is 32",
	} {
		s := newSite(t, map[string]string{"fleet.yaml": "nodes:\n  - hostname: a\n    links: " + links + "\n"})
		if problems := s.try("fleet.yaml", Options{}).Problems; !problems.HasErrors() || !strings.Contains(problems.Error(), reason) {
			t.Errorf("%s: got %v, want %q", links, problems, reason)
		}
	}
}
