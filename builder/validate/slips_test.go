package validate

import (
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

const (
	named      = "#cloud-config\nhostname: edge\n"
	routerHead = "apiVersion: routerd.net/v1alpha1\nkind: Router\n"
)

// wantWarning checks that each text passes, but fails under Strict with a warning that says its value.
func wantWarning(t *testing.T, problemCode string, cases map[string]string) {
	t.Helper()
	for text, says := range cases {
		r := Data("file", []byte(text), Options{Strict: true})
		found := slices.ContainsFunc(r.Problems, func(p diag.Problem) bool { return p.Code == problemCode && strings.Contains(p.Error(), says) })
		if r.Valid || r.Problems.HasErrors() || !found {
			t.Errorf("%s\nwant a warning %s about %q, got %v", text, problemCode, says, r.Problems)
		}
	}
}

func TestTextInAComment(t *testing.T) {
	a, b := keyLine("B", "ann@lab"), keyLine("C", "bo@lab")
	const keys, second = named + "ssh_authorized_keys:\n  - ", "second SSH key"
	wantWarning(t, code.TextInComment, map[string]string{
		named + "bootcmd:\n  - logger \"rack #4\"\n":                    `file:4:5: in "bootcmd"`,
		named + "runcmd:\n  - echo # do not edit > /etc/issue\n":        `"runcmd"`,
		named + "runcmd:\n  - >\n    # first\n    logger up\n":          "joins",
		named + "routerd:\n  health_checks:\n  - run: grep 'a #b' /x\n": `"run"`,
		named + "password: tiger #42\n":                                 `"password"`,
		named + "password: #tiger\n":                                    `"password"`,
		named + "chpasswd:\n  list:\n  - root:tiger #42\n":              `"list"`,
		named + "write_files:\n- path: /a\n  content: # managed\n":      `"content"`,
		"#cloud-config hostname: edge timezone: UTC":                    "header",
		`#cloud-config\nhostname: edge\n`:                               "header",
		`#!/bin/sh\nlogger up\n`:                                        "header",
		routerHead + "spec:\n  password: tiger #42\n":                   `"password"`,
		keys + a + b:                                                       second,
		keys + a + "\n    - " + b:                                          second,
		keys + a + " # " + b:                                               second,
		"instance-id: i\npublic-keys: " + a + "," + b:                      second,
		"hostname,ssh_authorized_keys\nedge," + a + " " + b:                second,
		"nodes:\n- hostname: a\n  health_checks:\n  - run: grep 'a #b' /x": `"run"`,
	})
}

func TestUnrenderedPlaceholders(t *testing.T) {
	wantWarning(t, code.UnrenderedPlaceholder, map[string]string{
		named + "routerd:\n  report_url: https://a.example/${site}\n": `file:4:15: "report_url" holds an unrendered ${...}`,
		named + "routerd: {node_role: '{{ role }}'}\n":                "{{ ... }}",
		named + "password: ${pw}\n":                                   `"password"`,
		named + "runcmd: ['logger ${site}']\n":                        `"runcmd"`,
		named + "write_files: [{path: /a, content: '${var.site}'}]\n": `"content"`,
		"#!/bin/sh\nlogger \"${site}\"\n":                             "file:2:9: the script",
		routerHead + "metadata: {name: '${NAME}'}\n":                  `"name"`,
		"instance-id: ${id}\n":                                        `"instance-id"`,
		"nodes: [{hostname: edge, role: '${role}'}]\n":                `"node_role"`,
	})
}

func TestSoftwareThatTheImageLacks(t *testing.T) {
	wantWarning(t, code.ProgramMissing, map[string]string{
		named + "runcmd: [logger up, netplan apply]\n":                 `item 2 of runcmd counts on the program "netplan"`,
		named + "bootcmd: [[cloud-init-per, once, a, 'true']]\n":       "cloud-init-per",
		named + "runcmd: [[sh, -c, 'cd /; sudo A=b /usr/bin/wget x']]": "add wget to `packages`",
		named + "runcmd: [systemctl restart networking]\n":             "ifup",
		named + "write_files: [{path: /etc/netplan/50.yaml}]\n":        "item 1 of write_files",
		named + "user: {name: ops, shell: /bin/zsh}\n":                 "zsh",
		"#!/usr/bin/env python3\nprint(1)\n":                           "python3",
	})
}

func TestOrdinaryTextDrawsNoWarning(t *testing.T) {
	for _, text := range []string{
		"#cloud-config # vim: syntax=yaml\nhostname: edge # the name\n",
		named + "password: tiger # change it\nuser: {name: ops, gecos: O'Neil} # Pat's\n",
		named + "user:\n  name: ops\n  lock_passwd: true #default\n",
		named + "runcmd:\n- logger 'up' # it's fine\n- echo up > /run/a # not > /etc/a\n- \"echo '# a'\" # quoted\n- |\n  # first\n  logger up\n",
		named + "runcmd:\n- for n in a b; do logger ${n} ${HOME} ${x:-1}; done\n- site=1\n- logger ${site}\n- dpkg-query -Wf '${version}'\n",
		named + "write_files: [{path: /a, content: '${name} {{ .Name }}'}]\n",
		named + "packages: [wget, docker-ce]\nruncmd: [wget x, docker ps, 'echo \"a; netplan\"', apt-get install -y git, git pull, command -v ufw && ufw reload]\n",
		named + "runcmd: [/opt/env/bin/python3 a]\nssh_authorized_keys: ['" + keyLine("B", "my ssh-ed25519 key") + "']\n",
		"#!/bin/sh\n. /etc/site\nlogger ${site}\ncat <<E\nwget x\nE\n",
		"instance-id: i\nlocal-hostname: a\npublic-hostname: b\ndsmode: local\n",
		"nodes: [{hostname: a, mac: '02:00:00:00:00:01', address: 10.1.0.5/24, gateway: [169.254.1.1, 'fe80::1'], dns: 127.0.0.1}]\n",
	} {
		problems := slices.DeleteFunc(Data("file", []byte(text), Options{}).Problems, func(p diag.Problem) bool { return p.Code == code.HostnameMissing })
		if len(problems) > 0 {
			t.Errorf("%s\n%v", text, problems)
		}
	}
	if r := Data("router.yaml.tmpl", []byte(routerHead+"metadata: {name: '$${kept}'}\n"), Options{Strict: true}); !r.Valid {
		t.Errorf("an escape in a template gives %v", r.Problems)
	}
}

func TestAFleetJudgesAGatewayAsANetworkConfigDoes(t *testing.T) {
	wantWarning(t, code.FleetInvalid, map[string]string{
		"nodes: [{hostname: a, mac: '02:00:00:00:00:01', address: 10.1.0.5/24, gateway: 10.9.0.1}]": "taken to be on the link",
	})
	wantWarning(t, code.NetworkConfigInvalid, map[string]string{
		"version: 2\nethernets: {e: {addresses: [10.1.0.5/24], gateway4: 10.9.0.1}}": "taken to be on the link",
	})
}

func TestNetworkFilesAreNotTakenForUserData(t *testing.T) {
	for _, text := range []string{"#cloud-config\nversion: 1\nconfig: []\n", "# wan\niface e inet dhcp\n", "[Match]\nName=e\n", "vlans: {}\n"} {
		if got := recognise("file", []byte(text)); got != NetworkConfig {
			t.Errorf("%q is taken for %s", text, got)
		}
	}
	for text, says := range map[string]string{
		"#cloud-config\nnetwork: {version: 2}\n": "only from the seed's network-config",
		"version: 2\nethernets: {}\n":            "only from the seed's network-config",
		keyLine("B", "a"):                        "a file of SSH keys",
		"[ipv4]\nmethod=auto\n":                  "a NetworkManager profile as user-data",
	} {
		if r := Data("file", []byte(text), Options{Kind: UserData}); !strings.Contains(r.Problems.Error(), says) {
			t.Errorf("%q gives %v", text, r.Problems)
		}
	}
}

func TestContentInNearlyTheRightPlace(t *testing.T) {
	for _, c := range [][3]string{
		{"network_config.yml", "version: 2", `named exactly "network-config"`},
		{"nocloud/Vendor-Data.txt", "#!/bin/sh", `"nocloud/Vendor-Data.txt"`},
		{"userdata", "#!/bin/sh", `"userdata"`},
		{"site.yaml", "#cloud-config\n", `named exactly "user-data"`},
		{"id_ed25519.pub", keyLine("B", "a"), "ssh_authorized_keys"},
		{"openstack/latest/network_data.json", `{"links": []}`, "network_data.json"},
		{"meta-data", "ssh_authorized_keys: [a]", "move it to user-data"},
		{"meta-data", "local-hostnme: a", `did you mean "local-hostname"?`},
		{"meta-data", "network: {version: 2}", "network-config"},
		{"README.txt", "a seed", ""},
		{"user-data.bak", "#cloud-config\n", ""},
		{"openstack/2012-08-10/meta_data.json", `{"uuid": "i"}`, ""},
	} {
		files := map[string]string{"user-data": named, "meta-data": ""}
		files[c[0]] = c[1]
		r := File(testenv.WriteFiles(t, t.TempDir(), files), nil, Options{Strict: true})
		if r.Valid != (c[2] == "") || r.Problems.HasErrors() || !strings.Contains(r.Problems.Error(), c[2]) {
			t.Errorf("%s with %q: want %q, got %v", c[0], c[1], c[2], r.Problems)
		}
	}
}

// keyLine returns an authorized_keys line, which differs for each letter.
func keyLine(letter, comment string) string {
	return "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 42) + letter + " " + comment
}
