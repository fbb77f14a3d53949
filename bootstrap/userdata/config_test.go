package userdata

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestKeys(t *testing.T) {
	file := func(f File) Config { f.Path = "/f"; return Config{WriteFiles: []File{f}} }
	for body, want := range map[string]Config{
		"hostname: 0123":                  {Hostname: "0123"},
		"hostname: no":                    {Hostname: "no"},
		"fqdn: 1234":                      {Hostname: "1234", FQDN: "1234"},
		"fqdn: a.lab.":                    {Hostname: "a", FQDN: "a.lab"},
		"hostname: a.lab":                 {Hostname: "a", FQDN: "a.lab"},
		"{hostname: a.b, fqdn: c.lab}":    {Hostname: "a.b", FQDN: "c.lab"},
		"manage_etc_hosts: localhost":     {EtcHosts: HostsLocalhost},
		"ssh_pwauth: 'off'":               {SSHPasswordAuth: new(false)},
		"ssh_pwauth: unchanged\nruncmd:":  {},
		"password: ' a '":                 {Passwords: []Password{{Value: " a "}}, ExpirePasswords: true},
		"users: []":                       {NoDefaultUser: true},
		"users: {default: true, a: no}":   {},
		"users: default, a":               {Users: []User{{Name: "a"}}},
		"user: {shell: /bin/sh, sudo: ~}": {DefaultUser: User{Shell: "/bin/sh", NoSudo: true}},
		"user: a\nusers: [{name: a, gecos: A}, {name: a, gecos: B, uid: 7}]": {DefaultUser: User{Name: "a", Gecos: "A", UID: new(7)}},
		"users: [default, {name: a, groups: 'x, y', sudo: ALL, lock-passwd: no, expiredate: 2030-01-02, ssh-authorized-keys: " + sshKey(1) + "}]": {
			Users: []User{{Name: "a", Groups: []string{"x", "y"}, Sudo: []string{"ALL"}, UnlockPassword: true, ExpireDate: "2030-01-02", AuthorizedKeys: []string{sshKey(1)}}},
		},
		"chpasswd: {expire: no, list: \"a:b:c\\nd:R\\n\", users: [{name: e, password: '" + yescrypt + "'}, {name: f, password: 007, type: text}]}": {
			Passwords: []Password{{User: "a", Value: "b:c"}, {User: "d", Random: true}, {User: "e", Value: yescrypt, Hashed: true}, {User: "f", Value: "007"}},
		},
		"bootcmd: [cd /, ~, [chmod, 0644, yes, '']]": {BootCmd: []Command{{Shell: "cd /"}, {Args: []string{"chmod", "0644", "yes", ""}}}},
		"apt_update: yes\npackages: [a, [b, 1.10], c=2, {apt: [g++]}]": {
			PackageUpdate: true, Packages: []Package{{"a", ""}, {"b", "1.10"}, {"c", "2"}, {"g++", ""}},
		},
		"write_files: [{path: a/../f}]": file(File{Mode: 0o644, Owner: "root", Group: "root"}),
		"write_files: [{path: /f, owner: a, permissions: '4111', append: true, defer: true, encoding: GZIP+Base64, content: " + b64(gz("x")) + "}]": file(
			File{Content: []byte("x"), Mode: 0o4111, Owner: "a", Append: true, Defer: true}),
		"write_files: [{path: /f, owner: 'a:b', encoding: gz, content: !!binary " + b64(gz("x")) + "}]": file(File{Content: []byte("x"), Mode: 0o644, Owner: "a", Group: "b"}),
		"routerd: {config_url: " + someURL + ", config_sha256: 'SHA256:" + strings.ToUpper(someSum) + "', keep_uplink_dhcp: on, config_public_key: \"untrusted comment: x\\n" + publicKey + "\\n\"}": {
			Routerd: Routerd{KeepUplinkDHCP: true, Pointer: Pointer{URL: someURL, SHA256: someSum, PublicKey: publicKey}},
		},
		"routerd: {config_url: " + someURL + ", config_sha256: " + strings.Repeat("0", 64) + "}": {Routerd: Routerd{Pointer: Pointer{URL: someURL, SHA256: strings.Repeat("0", 64)}}},
	} {
		if diff := cmp.Diff(want, clean(t, header+body, Operator).Config); diff != "" {
			t.Errorf("%s\n%s", body, diff)
		}
	}
}

func TestProxmoxDocument(t *testing.T) {
	key := sshKey(1) + " laptop: work"
	doc, problems := parse(header+"hostname: 1234\nmanage_etc_hosts: true\nfqdn: 1234.lab.example other.example\nuser: root\ndisable_root: False\npassword: "+
		someHash+"\nssh_authorized_keys:\n  - "+key+"\nchpasswd:\n  expire: False\nusers:\n  - default\npackage_upgrade: true\n", Node)
	want := Config{
		Hostname: "1234", FQDN: "1234.lab.example", EtcHosts: HostsTemplate, AuthorizedKeys: []string{key},
		DefaultUser: User{Name: "root"}, Passwords: []Password{{Value: someHash, Hashed: true}},
	}
	if diff := cmp.Diff(want, doc.Config); diff != "" || problems.HasErrors() || brief(problems) != "4:7 invalid_hostname, 14:18 key_skipped" {
		t.Error(diff, problems)
	}
}

func TestPermissions(t *testing.T) {
	item := func(text string) string { return header + "write_files: [{path: /f, permissions: " + text + "}]" }
	for text, want := range map[string]uint32{"0600": 0o600, `"0600"`: 0o600, "384": 0o600, "'644'": 0o644, "0o644": 0o644, "420": 0o644, "493": 0o755, "0": 0} {
		if got := clean(t, item(text), Operator).Config.WriteFiles[0].Mode; got != want {
			t.Errorf("%s gives %o, want %o", text, got, want)
		}
	}
	for _, text := range []string{"644", "666", "600", "755", "400", "4755"} {
		if _, problems := parse(item(text), Operator); brief(problems) != "2:39 ambiguous_permissions" || !strings.Contains(problems[0].Hint, text+"'") {
			t.Errorf("%s gives %v", text, problems)
		}
	}
}

func TestABadValueCostsOnlyItself(t *testing.T) {
	for _, c := range []struct {
		body, code string
		want       Config
	}{
		{"hostname: MARKER_1", "invalid_hostname", Config{}},
		{"hostname: " + strings.Repeat("a", 64), "invalid_hostname", Config{}},
		{"hostname: [MARKER]\nfqdn: a.b", "wrong_type", Config{Hostname: "a", FQDN: "a.b"}},
		{"ssh_authorized_keys: [ssh-rsa MARKER, " + sshKey(1) + "]", "invalid_ssh_key", Config{AuthorizedKeys: []string{sshKey(1)}}},
		{"ssh_authorized_keys:\n- ssh-rsa MARKER a:\n", "invalid_ssh_key", Config{}},
		{"runcmd: [a, {echo MARKER: b}, c]", "wrong_type", Config{RunCmd: []Command{{Shell: "a"}, {Shell: "c"}}}},
		{"runcmd: MARKER", "wrong_type", Config{}},
		{`runcmd: ["MARKER\0"]`, "invalid_value", Config{}},
		{"packages: [--MARKER, a]", "invalid_value", Config{Packages: []Package{{Name: "a"}}}},
		{"timezone: ../MARKER", "invalid_value", Config{}},
		{"disable_root: MARKER", "wrong_type", Config{}},
		{"users: [default, {name: -MARKER}, a]", "invalid_value", Config{Users: []User{{Name: "a"}}}},
		{"users: [default, {name: a, gecos: 'MARKER:0'}]", "invalid_value", Config{Users: []User{{Name: "a"}}}},
		{"users: [default, {name: a, sudo: \"MARKER\\nb\"}]", "invalid_value", Config{Users: []User{{Name: "a", NoSudo: true}}}},
		{"users: [default, {name: a, passwd: MARKER}]", "invalid_value", Config{Users: []User{{Name: "a"}}}},
		{`password: "MARKER\nroot:x"`, "invalid_value", Config{}},
		{"chpasswd: {users: [{name: a, password: MARKER}]}", "invalid_value", Config{}},
		{"chpasswd: {list: [MARKER]}", "invalid_value", Config{}},
		{"write_files: [{content: MARKER}]", "invalid_value", Config{}},
		{"write_files: [{path: /f, encoding: b64, content: MARKER!}]", "invalid_value", Config{}},
		{"write_files: [{path: /f, permissions: MARKER}]", "invalid_value", Config{}},
		{"routerd: {report_url: 'ftp://h/?MARKER', node_role: a}", "invalid_url", Config{Routerd: Routerd{NodeRole: "a"}}},
	} {
		text := header + "package_update: true\n" + c.body
		if _, problems := parse(text, Operator); len(problems) != 1 || problems[0].Code != c.code || problems[0].Line < 3 || strings.Contains(problems.Error(), "MARKER") {
			t.Errorf("%s: want one %s, got %v", c.body, c.code, problems)
		}
		c.want.PackageUpdate = true
		doc, problems := parse(text, Node)
		if diff := cmp.Diff(c.want, doc.Config); diff != "" || !problems.Has("user_data_invalid") {
			t.Errorf("%s on a node: %s%v", c.body, diff, problems)
		}
	}
}

func TestABadDigestOrKeyLeavesNothingToFetch(t *testing.T) {
	url := header + "routerd:\n  config_url: http://10.0.0.1/\n"
	for _, text := range []string{
		url + "  config_sha256: abc",
		url + "  config_sha256:",
		url + "  config_sha256: ''",
		url + "  config_sha256: [" + someSum + "]",
		url + "  config_sha265: " + someSum,
		url + "  config_public_key: RWQ",
		url + "  config_signature_url: nowhere",
		url + "config_public_key: " + publicKey,
		url + "configSha256: abc",
		url + "---\nconfig_sha256: " + someSum,
		header + "routerd: {config_sha256: " + someSum + "}\n" + url[len(header):],
		terraform(url, header+"config_sha256: ["+someSum),
		terraform(url, header+"merge_how: bad\nconfig_sha256: "+someSum),
	} {
		doc, problems := parse(text, Node)
		if doc.Config.Routerd.Pointer != (Pointer{Refused: true}) || !problems.Has("user_data_invalid") {
			t.Errorf("%q gives %+v, %v", text, doc.Config.Routerd.Pointer, problems)
		}
	}
}

func TestOldSpellings(t *testing.T) {
	for url, sum := range map[string]string{
		"config_url": "config_sha256", "config-url": "config-sha256", "configUrl": "configSha256",
		"routerd_config_url": "routerd_config_sha256", "routerd-config-url": "routerd-config-sha256",
	} {
		pairs := "{" + url + ": " + someURL + ", " + sum + ": " + someSum + "}"
		for _, body := range []string{pairs, "routerd: " + pairs} {
			doc, problems := parse(header+body, Node)
			warnings := 2
			if body != pairs && url == "config_url" {
				warnings = 0
			}
			if doc.Config.Routerd.Pointer != (Pointer{URL: someURL, SHA256: someSum}) || len(problems) != warnings || strings.Count(brief(problems), "old_spelling") != warnings {
				t.Errorf("%s gives %+v, %v", body, doc.Config.Routerd.Pointer, problems)
			}
		}
	}
	doc, problems := parse(header+"config_url: http://old/\nrouterd: {configUrl: http://older/, config_url: http://new/}", Node)
	if doc.Config.Routerd.Pointer.URL != "http://new/" || strings.Count(problems.Error(), "is ignored") != 2 {
		t.Errorf("got %+v, %v", doc.Config.Routerd.Pointer, problems)
	}
}

func TestUnknownKeysAreNamed(t *testing.T) {
	for body, want := range map[string]string{
		"hostnmae: a":             `"hostnmae" is ignored; did you mean "hostname"?`,
		"routerd: {node_roll: a}": `"node_roll" in routerd is ignored; did you mean "node_role"?`,
		"node_role: a":            `indent it under "routerd:"`,
		"ntp: {}":                 `"ntp" is ignored; cloud-init has this key`,
	} {
		if _, problems := parse(header+body, Operator); !problems.Has("unknown_key") || problems.HasErrors() || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, problems, want)
		}
	}
}

func TestWritingTheRouterConfigEarnsAWarning(t *testing.T) {
	for _, mode := range []Mode{Operator, Seed, Node} {
		if _, problems := parse(header+"write_files: [{path: /usr/local/etc/routerd/router.yaml}]", mode); brief(problems) != "2:15 file_overwritten" || problems.HasErrors() {
			t.Errorf("mode %d: %v", mode, problems)
		}
		clean(t, header+"write_files: [{path: /usr/local/etc/routerd/secrets/a}, {path: /usr/local/etc/routerd/router.yaml, defer: true}]", mode)
	}
}
