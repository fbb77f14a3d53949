package fleet

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/routerd-iso/routerd-iso/internal/code"
)

func TestBadNodeStopsEverything(t *testing.T) {
	const good = `nodes:
  - {hostname: a, vmid: 101, mac: "bc:24:11:00:00:01", address: 192.0.2.1/24}
  - `
	const link = `hostname: b, mac: "bc:24:11:00:00:02", `
	files := map[string]string{
		"big.yaml":             "#cloud-config\n#" + strings.Repeat("x", 17000) + "\nruncmd: []\n",
		"net.yaml":             "version: 2\nethernets: {e: {match: {name: eth0}, addresses: [192.0.2.1/25]}}\n",
		"empty.pub":            "",
		"bound/router.yaml":    routerYAML,
		"bound/metadata.json":  `{"node": "rt07"}`,
		"out/b/user-data.yaml": "#cloud-config\n{}\n",
	}
	for _, tc := range []struct{ node, code, reason string }{
		{`hostname: A`, code.NodeDuplicate, "hostname a is also that of the node at line 2"},
		{`hostname: b, vmid: 101`, code.NodeDuplicate, "vmid 101"},
		{`hostname: b, mac: BC-24-11-00-00-01`, code.NodeDuplicate, "MAC bc:24:11:00:00:01"},
		{link + `address: 192.0.2.1/28`, code.NodeDuplicate, "address 192.0.2.1"},
		{`hostname: b, network_config: net.yaml`, code.NodeDuplicate, "address 192.0.2.1"},
		{`vmid: 102`, code.FleetInvalid, "no hostname"},
		{`hostname: WWW`, code.FleetInvalid, "cannot be called www"},
		{`hostname: ../b`, "invalid_hostname", "hostname"},
		{`hostname: "b'$(id)"`, "invalid_hostname", "hostname"},
		{`hostname: "b\nc"`, "invalid_hostname", "hostname"},
		{`hostname: b, role: "x\ny"`, "invalid_value", "role"},
		{`hostname: b, vmid: "1; id"`, "wrong_type", "whole decimal number"},
		{`hostname: b, vmid: 1e3`, "wrong_type", "must be a whole decimal number; write it in plain digits"},
		{`hostname: b, vmid: 99`, code.FleetInvalid, "from 100"},
		{`hostname: b, iso_storage: "../$(id)"`, code.FleetInvalid, "not the name of a Proxmox storage"},
		{`hostname: b, disk_storage: "a\nb"`, code.FleetInvalid, "not the name of a Proxmox storage"},
		{`hostname: b, state_slot: "scsi3\n"`, code.FleetInvalid, "not a SCSI, SATA or IDE slot"},
		{`hostname: b, seed_slot: scsi2`, code.FleetInvalid, "both scsi2"},
		{`hostname: b, state_size: $(id)`, code.FleetInvalid, "a whole number and a unit"},
		{`hostname: b, provider: "aws; id"`, code.FleetInvalid, "unknown provider; use one of pve"},
		{`hostname: b, keep_links: "ens*"`, code.InvalidValue, "keep_links: a link is named as the kernel does"},
		{`hostname: b, confirm_timeout: soon`, code.InvalidValue, "confirm_timeout: it must be a time"},
		{`hostname: b, health_checks: [{tcp: gw}]`, code.InvalidValue, "health_checks: tcp takes HOST:PORT"},
		{`hostname: b, delivry: disk`, "unknown_key", "delivery"},
		{`hostname: b, config: router.yaml, delivery: url`, code.FleetInvalid, "needs base_url"},
		{`hostname: b, config: router.yaml, config_url: "http://10.0.0.1/"`, code.FleetInvalid, "cannot be set with config_url"},
		{`hostname: b, config: router.yaml, provider: oci, delivery: disk`, code.FleetInvalid, "nothing but user-data"},
		{`hostname: b, config: router.yaml, config_public_key: RW`, code.FleetInvalid, "pass --sign-key"},
		{`hostname: b, config: absent/`, "file_unreadable", "no such file"},
		{`hostname: b, user_data: "#cloud-config\npassword: ` + marker + `"`, "file_unreadable", "not the path of a file"},
		{`hostname: b, user_data: out/b/user-data.yaml`, code.FleetInvalid, "would overwrite"},
		{`hostname: b, provider: aws, user_data: big.yaml`, "too_large", "16384"},
		{`hostname: b, config_url: "https://u:` + marker + `@10.0.0.1/"`, "secret_in_user_data", "password"},
		{`hostname: b, ssh_authorized_keys: [ssh-ed25519 AAAA]`, "invalid_ssh_key", "ssh_authorized_keys"},
		{`hostname: b, mac: "bc:24:11"`, code.FleetInvalid, "not the MAC address"},
		{`hostname: b, address: 192.0.2.2/24`, code.FleetInvalid, "needs mac"},
		{`hostname: b, config: bound`, "bundle_invalid", `for the node "rt07", not for "b"`},
		{link + `address: 192.0.2.0/24`, code.FleetInvalid, "the network or its broadcast"},
		{link + `address: 192.0.2.255/24`, code.FleetInvalid, "the network or its broadcast"},
		{link + `address: 192.0.2.2/24, gateway: 192.0.2.255`, code.FleetInvalid, "not another host on the network"},
		{link + `address: 192.0.2.2`, code.FleetInvalid, "prefix length"},
		{link + `address: 192.0.2.2/24, gateway: 192.0.2.2`, code.FleetInvalid, "not another host on the network"},
		{link + `gateway: 192.0.2.254`, code.FleetInvalid, "no effect without address"},
	} {
		t.Run(tc.node, func(t *testing.T) {
			s := newSite(t, files)
			s.put("fleet.yaml", good+"{"+tc.node+"}\n")
			problems := s.try("fleet.yaml", Options{}).Problems
			if summary(problems) != "fleet.yaml:3 "+tc.code || !strings.Contains(problems.Error(), tc.reason) {
				t.Errorf("want one %s about %q at line 3, got:\n%v", tc.code, tc.reason, problems)
			}
			want(t, len(s.tree()), 1)
		})
	}
}

func TestEveryProblemComesOnceAndInItsOwnFile(t *testing.T) {
	s := newSite(t, map[string]string{
		"fleet.yaml":  "base_url: https://x/?" + marker + "\ndefaults:\n  user_data: common.yaml\n  ssh_key: empty.pub\n  state_size: 1K\nnodes: n/nodes.csv\n",
		"n/nodes.csv": "hostname,config\na,r.yaml\nb,r.yaml\n\na,\n",
		"n/r.yaml":    "apiVersion: routerd.net/v1alpha1\nkind: Switch\n",
		"common.yaml": "#cloud-config\nruncmd: []\nruncmd: []\n",
		"empty.pub":   "",
	})
	want(t, summary(s.try("fleet.yaml", Options{}).Problems),
		"common.yaml:3 duplicate_key, empty.pub:0 invalid_ssh_key, fleet.yaml:1 fleet_invalid, fleet.yaml:5 fleet_invalid, nodes.csv:5 node_duplicate, r.yaml:2 config_invalid")
}

func utf16LE(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		asYAML = "nodes:\n- {hostname: a, vmid: 101, config: vault/router.yaml, state: false, ssh_key: ops.pub}\n" +
			"- {hostname: 0123, mac: bc:24:11:00:00:08, address: [192.0.2.8/24, 2001:db8::8/64]}\n"
		head  = "hostname,vmid,config,state,mac,address,ssh_key\n"
		rows  = "a,101,vault/router.yaml,false,,,ops.pub\n0123,,,,bc:24:11:00:00:08,192.0.2.8/24 2001:db8::8/64,\n"
		table = head + rows
	)
	replace := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	clean := newSite(t, map[string]string{"nodes": asYAML})
	clean.write("nodes", Options{})
	for name, files := range map[string]map[string]string{
		"YAML from Notepad":   {"nodes": "\ufeff" + replace(asYAML, "\n", "\r\n", "vault/", `vault\`)},
		"YAML in UTF-16":      {"nodes": utf16LE(asYAML)},
		"key from PowerShell": {"nodes": asYAML, "ops.pub": utf16LE(sshKey + "\r\n")},
		"CSV":                 {"nodes": table},
		"CSV named in YAML":   {"nodes": "nodes: my nodes.csv", "my nodes.csv": table},
		"Excel's CSV UTF-8":   {"nodes": "\ufeff" + replace(table, "\n", "\r\n", "false", "FALSE")},
		"semicolons":          {"nodes": "sep=;\n" + replace(table, ",", ";", " ", ", ")},
		"Unicode text":        {"nodes": utf16LE(replace(table, ",", "\t", "\n", "\r\n"))},
		"title, blank rows":   {"nodes": "Routers: \"2026\",,,\n,,,\n" + head + ",,,,,,\n\n" + rows + strings.ToUpper(head) + "# b,102\n"},
		"headers in words":    {"nodes": " Host Name ,VM ID,Config,STATE,MAC address,IP-Address,SSH Key,Notes,#rack,\n" + replace(rows, "\n", ",\"x\ny\",3,\n")},
		"pandas":              {"nodes": replace(table, "101", "101.0")},
		"numbered rows":       {"nodes": "#," + head + "#1," + replace(rows, "\n0", "\n#2,0")},
		"padded cells":        {"nodes": replace(table, ",", "\u00a0, ", "bc:24:11:00:00:08", "BC2411000008")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, files)
			s.write("nodes", Options{})
			want(t, s.tree(), clean.tree())
		})
	}
}

func TestAmbiguousTablesAreRefused(t *testing.T) {
	for table, reason := range map[string]string{
		"a,101\n":                                    "1:1: none of the first 20 lines has a hostname column",
		"hostname,vmid\n":                            "from 1 to 20000 nodes",
		"hostname,vmdi\na,101\n":                     `1:10: unknown column "vmdi"; did you mean vmid?`,
		"hostname,mac,MAC address\na,,\n":            "two mac columns",
		"title\nhostname,role\na,edge,spine\n":       "3:8: cell 3 is under no column name",
		"hostname,vmid\na,\"1,169\"\n":               "2:3: node.vmid must be a whole decimal number",
		"hostname,mac\na,1.23457E+11\n":              "not the MAC address",
		"hostname,role\na,\"edge\nb,edge\n":          "2:1: extraneous or missing \"",
		"hostname,role\na,b\xfcro\n":                 "2:4: cannot read text that is not valid UTF-8",
		"hostname,vmid\na,101\nTotal,101\n":          "3:1: this looks like a row of totals",
		"hostname" + strings.Repeat(",", maxCells+1): "more than 2000000 cells",
		"vmid,hostname\n#N/A,a\n102,b\n":             "2:1: #N/A is a spreadsheet's error",
		"PK\x03\x04":                                 "this is a spreadsheet",
		"hostname\n" + manyNames(maxNodes+1):         "from 1 to 20000 nodes",
		"hostname\n" + strings.Repeat(" ", MaxSize):  "cannot read more than",
	} {
		if problems := Check("nodes.csv", []byte(table), Options{}); !problems.HasErrors() || !strings.Contains(problems.Error(), reason) {
			t.Errorf("%.40q: want %q, got: %v", table, reason, problems)
		}
	}
}

func TestUnreadableFleetFiles(t *testing.T) {
	for text, reason := range map[string]string{
		"version: 2\nroutes: []":                    "1:10: this file has version 2",
		"nodes: {hostname: a}":                      "nodes must be a list, or the path of a CSV file",
		"nodes: [" + strings.Repeat("a,", maxItems): "more than 500000 lines and list items",
	} {
		if problems := Check("fleet.yaml", []byte(text), Options{}); len(problems) != 1 || !strings.Contains(problems.Error(), reason) {
			t.Errorf("%.40q: want only %q, got: %v", text, reason, problems)
		}
	}
}

func TestWhatIsPassedOverEarnsAWarning(t *testing.T) {
	s := newSite(t, map[string]string{
		"nodes.csv":        "Routers,\na,router.yaml,,\nhostname,config,delivery,notes\nb,vault/router.yaml,,\nc,typo,,\nd,,disk,\"rack 3\ne,,,19\"\n",
		"typo/router.yaml": routerYAML, "typo/secret/wg": "",
	})
	var warnings []string
	for _, p := range s.try("nodes.csv", Options{}).Problems {
		warnings = append(warnings, fmt.Sprint(p.Severity, " ", p.Line, " ", p.Code))
	}
	want(t, warnings, []string{"warning 2 csv_invalid", "warning 6 fleet_invalid", "warning 6 csv_invalid", "warning 0 config_file_left_out", "warning 0 config_file_left_out"})
}

func TestWhatMayBeAMistakeEarnsAWarning(t *testing.T) {
	s := newSite(t, map[string]string{"empty": ""})
	for table, reason := range map[string]string{
		"hostname\nrt1.tokyo.example.net\nRT1.osaka.example.net\n": "3:1: this node boots with the same name as the node at line 2",
		"hostname,vmid\n# Tokyo,\n#a,101\nb,102\n":                 `3:1: this row starts with "#"`,
		"hostname,vmid\nTokyo,\na,101\n":                           "2:1: this row has only a hostname",
		"hostname,vmid,role\na,1001,edge\nb,100":                   "3:1: the file ends before this row's last cell",
		"hostname,disable_root\na,true\n":                          "2:3: no SSH key opens this node",
		"hostname,disable_root,login_user\na,true,ops\n":           "",
		"hostname,user_data\na,empty\n":                            "the file is empty, so a node gets no user-data",
		"hostname,network_config\na,empty\n":                       "the file is empty, so a node gets no network-config",
		"hostname,mac,address\na,bc:24:11:00:00:08,192.0.2.0/31\n": "",
	} {
		problems := Check(s.path("nodes.csv"), []byte(table), Options{})
		if problems.HasErrors() || len(problems) != min(len(reason), 1) || !strings.Contains(problems.Error(), reason) {
			t.Errorf("%q: want only the warning %q, got: %v", table, reason, problems)
		}
	}
}

func manyNames(count int) string {
	var names strings.Builder
	for i := range count {
		fmt.Fprintf(&names, "rt%d\n", i)
	}
	return names.String()
}

func FuzzLoad(f *testing.F) {
	f.Add("title\nHost Name;vmid;;notes\na;\"101\";;x\n")
	f.Add(threeNodes)
	f.Fuzz(func(t *testing.T, text string) {
		if inv, problems := load("/nonexistent/nodes", []byte(text)); (inv == nil || len(inv.members) == 0) && !problems.HasErrors() {
			t.Error("no nodes, and no error")
		}
	})
}
