package fleet

import (
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	routerHead  = "apiVersion: routerd.net/v1alpha1\nkind: Router\n"
	hubTemplate = routerHead + "name: ${hostname}\nmtu: ${mtu}\npeers:\n  - $each: spoke\n    $item: ${each.hostname}=${each.lan}\n"
	hubFleet    = "base_url: https://example.net\ndefaults: {config: site, vars: {mtu: 1500}}\n"
	hubNodes    = `nodes:
  - {hostname: hub, vars: {MTU: 9000}}
  - {hostname: s2, role: spoke, vars: {lan: 1.10, mtu: }}
  - {hostname: s1, role: spoke, vars: {lan: "a: b"}}
`
)

func (s site) configs() (configs []string) {
	for _, node := range s.manifest() {
		b, err := bundle.Read([]byte(s.read("out/" + node.Files[0].Path)))
		must(s.t, err)
		configs = append(configs, strings.TrimPrefix(string(b.Config), routerHead))
	}
	return configs
}

func TestAHubListsItsSpokes(t *testing.T) {
	for name, nodes := range map[string]string{"YAML": hubNodes, "CSV": "nodes: nodes.csv"} {
		s := newSite(t, map[string]string{
			"fleet.yaml": hubFleet + nodes, "site/router.yaml.tmpl": hubTemplate,
			"nodes.csv": "\ufeffHostname;Role;Vars.LAN; vars.mtu \r\ns1;Spoke;a: b;\r\nhub;;;9000\r\ns2;spoke;1.10;\r\n",
		})
		s.write("fleet.yaml", Options{})
		want(t, append(s.configs(), name), []string{
			"name: \"hub\"\nmtu: 9000\npeers:\n  - \"s1=a: b\"\n  - \"s2=1.10\"\n",
			"name: \"s1\"\nmtu: 1500\npeers:\n  - \"s2=1.10\"\n",
			"name: \"s2\"\nmtu: 1500\npeers:\n  - \"s1=a: b\"\n", name,
		})
	}
}

func TestBadVariables(t *testing.T) {
	for _, tc := range []struct{ template, node, reason string }{
		{"x: ${mut}", "", `router.yaml.tmpl:3:4: unknown name "mut"; did you mean "mtu"?`},
		{"x: ${lan}", "", `"hub" has no variable "lan"`},
		{"x: ${vmid}", "", `"hub" has no vmid`},
		{"x: ${password_hash}", "", `unknown name "password_hash"`},
		{"x: ${vars.hostname}", "", `unknown name "hostname"`},
		{"x: ${links}", "links: [a, b]", `"c" has several values for links`},
		{"", "vars: {'a.b': 1}", "a variable's name is"},
		{"", "vars: {x: 1, X: 2}", "the variable x is given twice"},
		{"", "vars: {x: [1]}", "fleet.yaml:7"},
		{"", "config: both", "holds both router.yaml and router.yaml.tmpl"},
	} {
		s := newSite(t, map[string]string{
			"fleet.yaml": hubFleet + hubNodes + "  - {hostname: c, " + tc.node + "}\n", "site/router.yaml.tmpl": routerHead + tc.template,
			"both/router.yaml": routerYAML, "both/router.yaml.tmpl": routerYAML,
		})
		s.wantRefusal(Options{}, tc.reason)
	}
}

func TestANumberFromASpreadsheetEarnsAWarning(t *testing.T) {
	for value, warns := range map[string]bool{
		"9000.0": true, "9,000": true, "9.000": true, "9\u00a0000": true, "0,5": true, "1.23E+11": true,
		"9000": false, "0.5": false, "192.168": false, "192.168.100.200": false, "5e10": false,
	} {
		want(t, []any{value, Check("n.csv", []byte("hostname;vars.x\na;"+value+"\n"), Options{}).Has(code.CSVInvalid)}, []any{value, warns})
	}
}

func TestVariablesMayComeFromAnAnchor(t *testing.T) {
	s := newSite(t, map[string]string{
		"fleet.yaml":            hubFleet + "nodes: [{hostname: a, vars: &v {x: 1, y: 2}}, {hostname: b, vars: {<<: *v, y: 3}}, {hostname: c, vars: *v}]",
		"site/router.yaml.tmpl": routerHead + "z: ${x}-${Y}",
	})
	s.write("fleet.yaml", Options{})
	want(t, s.configs(), []string{"z: \"1-2\"\n", "z: \"1-3\"\n", "z: \"1-2\"\n"})
}
