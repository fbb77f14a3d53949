package userdata

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

func TestEveryEncodingGivesTheSameConfig(t *testing.T) {
	plain := header + "# Zürich\nhostname: rt07\nssh_authorized_keys:\n  - " + sshKey(1) + " ops\nrouterd:\n  config_url: " + someURL + "\n"
	want := Config{Hostname: "rt07", AuthorizedKeys: []string{sshKey(1) + " ops"}, Routerd: Routerd{Pointer: Pointer{URL: someURL}}}
	multipart := terraform(plain)
	for name, c := range map[string]struct{ data, digested string }{
		"plain":                    {data: plain},
		"byte order mark":          {data: "\ufeff" + plain},
		"CRLF":                     {data: crlf(plain)},
		"space after the header":   {data: strings.Replace(plain, "\n", " \n", 1)},
		"blank lines first":        {data: "\n \n" + plain},
		"header in capitals":       {data: strings.Replace(plain, "cloud-config", "Cloud-Config", 1)},
		"MIME":                     {data: multipart},
		"MIME saved on Windows":    {data: "\ufeff" + crlf(strings.ReplaceAll(multipart, "\r", ""))},
		"typed part, no header":    {data: terraform("Content-Type: text/cloud-config\n|" + plain[len(header):])},
		"base64 part":              {data: terraform("Content-Transfer-Encoding: base64\n|" + b64(plain))},
		"gzip part":                {data: terraform("Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n|" + b64(gz(plain)))},
		"nested MIME":              {data: "Content-Type: multipart/mixed; boundary=o\n\n--o\n" + multipart + "\n--o--\n"},
		"base64":                   {b64(plain), plain},
		"base64 with white space":  {" " + b64(plain)[:7] + "\r\n\t" + b64(plain)[7:] + "\n", plain},
		"base64 of a marked file":  {"\ufeff" + b64("\ufeff"+plain), "\ufeff" + plain},
		"base64 twice":             {b64(b64(plain)), plain},
		"gzip":                     {gz(plain), plain},
		"base64 of MIME":           {b64(multipart), multipart},
		"Terraform, encoded again": {b64(b64(gz(multipart))), multipart},
	} {
		if c.digested == "" {
			c.digested = c.data
		}
		for _, mode := range []Mode{Operator, Seed, Node} {
			doc := clean(t, c.data, mode)
			if diff := cmp.Diff(want, doc.Config); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			if doc.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(c.digested))) || doc.Size != len(c.digested) {
				t.Errorf("%s: wrong digest %s or size %d", name, doc.SHA256, doc.Size)
			}
		}
	}
}

func TestEmptyIsNoDocument(t *testing.T) {
	for _, data := range []string{"", "\n", "\ufeff\r\n", gz("")} {
		if doc := clean(t, data, Operator); doc.SHA256 != "" || doc.Size != 0 || doc.Review() != nil {
			t.Errorf("%q gives %+v", data, doc)
		}
	}
	if doc := clean(t, header, Operator); doc.Size != len(header) {
		t.Errorf("a header alone has size %d", doc.Size)
	}
}

func TestSizeLimitIsExact(t *testing.T) {
	ofSize := func(n int) string { return header + "#" + strings.Repeat("x", n-len(header)-1) }
	for mode, limit := range map[Mode]int{Operator: 65536, Seed: 65536, Node: 1 << 20} {
		for _, encode := range []func(string) string{func(s string) string { return s }, b64, gz} {
			clean(t, encode(ofSize(limit)), mode)
			if _, problems := parse(encode(ofSize(limit+1)), mode); !strings.Contains(problems.Error(), fmt.Sprintf("more than %d bytes", limit)) {
				t.Errorf("mode %d, one byte too many: %v", mode, problems)
			}
		}
	}
}

func TestInvalidDocumentsAreRefusedWithTheirReason(t *testing.T) {
	for _, c := range []struct{ data, want, says string }{
		{header + "users:\n  - {name: a, name: MARKER}\n", "3:15 duplicate_key", "line 3"},
		{header + "hostname: MARKER\x00", "2:17 nul_byte", "NUL"},
		{header + "# MARKER \xfc\n", "2:10 invalid_utf8", "UTF-8"},
		{"\xff\xfe#\x00c\x00", "1:1 wrong_encoding", "UTF-16"},
		{header + "- MARKER\n", "2:1 not_a_map", "a list"},
		{"hostname: MARKER\n", "1:1 missing_header", "add"},
		{"word", "1:1 missing_header", "add"},
		{"\n# cloud-config\n", "2:1 missing_header", "space"},
		{"---\n" + header, "1:1 missing_header", "move"},
		{b64("hostname: MARKER\n"), "1:1 missing_header", "(decoded)"},
		{header + "a: [MARKER\n", "2:1 yaml_syntax", "YAML"},
		{header + "hostname: a\n---\nhostname: b\n", "3:1 second_document", "---"},
		{"#include\nhttp://example.net/MARKER\n", "1:1 unsupported_format", "#include"},
		{"age-encryption.org/v1\n\xff\x00", "1:1 unsupported_format", "with age"},
		{"## template: jinja\n" + header, "1:1 unsupported_format", "Jinja"},
		{"#cloud-config-archive\n- MARKER\n", "1:1 unsupported_format", "#cloud-config-archive"},
		{terraform("Content-Type: text/cloud-boothook\n|echo MARKER"), "8:1 unsupported_format", "boothook"},
		{b64(header + "hostname: a")[:21], "1:22 invalid_base64", "cut short"},
		{b64(header) + "\nab_c", "2:3 invalid_base64", "alphabet"},
		{gz(header)[:20], "0:0 invalid_gzip", "gzip"},
		{b64(b64(b64(b64(b64(header))))), "0:0 too_deep", "layers"},
		{strings.ReplaceAll(terraform(header), "--MIME", "MIME"), "4:1 invalid_mime", "no parts"},
		{strings.TrimSuffix(terraform(header), "--MIMEBOUNDARY--\r\n"), "5:1 invalid_mime", "cut short"},
		{"Content-Type: multipart/mixed\n\nMARKER", "1:1 invalid_mime", "boundary"},
		{terraform("MARKER\n|"), "5:1 invalid_mime", "header"},
		{terraform("Content-Transfer-Encoding: base64\n|MARKER!"), "8:1 invalid_mime", "encoding"},
		{terraform("Content-Transfer-Encoding: base64\n|" + b64(header+"\xff")), "2:1 invalid_utf8", "f (part 1)"},
		{terraform(header, header+"a: 1\na: 2\n"), "18:1 duplicate_key, 18:1 unknown_key", "line 17"},
		{header + "merge_how: MARKER\n", "2:12 invalid_merge_rule", "parentheses"},
		{header + "merge_how: {name: dict, settings: []}\n", "2:12 invalid_merge_rule", "a list"},
	} {
		_, problems := parse(c.data, Operator)
		if text := problems.Error(); brief(problems) != c.want || !strings.Contains(text, c.says) || strings.Contains(text, "MARKER") {
			t.Errorf("%q: want %s about %q, got\n%v", c.data, c.want, c.says, problems)
		}
		_, problems = parse(c.data, Node)
		if !problems.Has("user_data_invalid") || !strings.Contains(problems.Error(), c.says) {
			t.Errorf("%q on a node: %v", c.data, problems)
		}
	}
}

func TestScripts(t *testing.T) {
	doc := clean(t, terraform(
		"\n#!/bin/sh\r\necho ü\r\n",
		"Content-Disposition: attachment; filename=\"../a b.sh\"\n|#!/bin/sh\nprintf '\r\n'",
		"Content-Disposition: attachment; filename=\"../a b.sh\"\n|#!/bin/bash",
	), Node)
	want := []Script{{"_a_b.sh", []byte("#!/bin/sh\nprintf '\r\n'")}, {"_a_b.sh_", []byte("#!/bin/bash")}, {"part-001", []byte("#!/bin/sh\necho ü\n")}}
	if diff := cmp.Diff(want, doc.Config.Scripts); diff != "" {
		t.Error(diff)
	}
}

func TestSecrets(t *testing.T) {
	wireGuard := b64(strings.Repeat("MARK", 8))
	pem := "-----BEGIN OPENSSH " + "PRIVATE KEY-----"
	keyID := "AKIA" + strings.Repeat("A", 16)
	file := func(path, rest string) string { return "write_files:\n- {path: " + path + ", " + rest + "}\n" }
	for body, kind := range map[string]string{
		file("/k", `content: "`+pem+`\nMARKER"`):                      "a private key",
		file("/k", "encoding: gz+b64, content: "+b64(gz(pem))):        "a private key",
		"# AGE-SECRET-KEY-1MARKER\n":                                  "a private key",
		file("/wg0.conf", `content: "PrivateKey = `+wireGuard+`"`):    "a WireGuard key",
		"write_files:\n- path: /k\n  content: " + wireGuard + "\n":    "a WireGuard key",
		"runcmd:\n- echo " + wireGuard + " > /etc/wireguard/wg0\n":    "a WireGuard key",
		"runcmd:\n- export ID=" + keyID + "\n":                        "a cloud credential",
		"runcmd:\n- AWS_SECRET_ACCESS_KEY=MARKERMARKERMARKER x\n":     "a cloud credential",
		"routerd: {config_url: 'https://u:MARKER@example.net/'}\n":    "a password inside a URL",
		file("/wg0.conf", `content: "PublicKey = `+wireGuard+`"`):     "",
		file("/wg0.pub", "content: "+wireGuard):                       "",
		"runcmd:\n- wg set wg0 peer " + wireGuard + "\n":              "",
		"runcmd:\n- git clone ssh://git@example.net:22/a\n":           "",
		"runcmd:\n- curl 'https://h/?X-Amz-Credential=" + keyID + "'": "",
	} {
		_, problems := parse(header+body, Operator)
		if kind == "" && len(problems) > 0 || kind != "" && (len(problems) != 1 || problems[0].Line < 2 || !strings.Contains(problems[0].Message, kind)) {
			t.Errorf("%q: want %q, got %v", body, kind, problems)
		}
		if strings.Contains(problems.Error(), "MARKER") {
			t.Errorf("%v shows the secret", problems)
		}
		doc, problems := Parse("f", []byte(header+body), Options{AllowSecrets: true})
		if len(problems) > 0 || doc.Sensitive != (kind != "") {
			t.Errorf("%q, allowed: sensitive %t, %v", body, doc.Sensitive, problems)
		}
		clean(t, header+body, Node)
	}
}

func TestReview(t *testing.T) {
	for body, want := range map[string]string{
		"hostname: a\nrouterd: {config_signature_url: 'http://a/', config_url: 'http://a/'}\n": "3:33 pointer_incomplete",
		"timezone: UTC\n":                                                                     "2:1 hostname_missing",
		"hostname: a\nusers: [bob]\n":                                                         "3:1 users_without_default",
		"hostname: a\nuser: ops\nusers: [bob]\n":                                              "",
		"hostname: a\nrouterd: {config_url: " + someURL + "}\n":                               "3:23 digest_required",
		"hostname: a\nrouterd: {config_url: 'http://[2001:db8::1]/'}\n":                       "3:23 digest_required",
		"hostname: a\nrouterd: {config_url: 'http://10.0.2.100/a'}\n":                         "",
		"hostname: a\nrouterd: {config_url: 'http://files.lan/a'}\n":                          "",
		"fqdn: a.b\nrouterd: {config_url: " + someURL + ", config_sha256: " + someSum + "}\n": "",
	} {
		if problems := clean(t, header+body, Seed).Review(); brief(problems) != want || problems.HasErrors() {
			t.Errorf("%q: got %v, want the warning %s", body, problems, want)
		}
	}
}

func TestUserDataOverVendorData(t *testing.T) {
	vendor := clean(t, terraform(header+"hostname: v\nruncmd: [v]\ntimezone: UTC\nrouterd: {node_role: v, report_url: http://v/, config_url: http://v/, config_sha256: "+someSum+"}", "#!/bin/v"), Node)
	got := clean(t, terraform(header+"fqdn: u.lab\nruncmd: [u]\nrouterd: {node_role: u, config_url: http://u/}", "#!/bin/u"), Node).Over(vendor)
	want := Config{
		Hostname: "u", FQDN: "u.lab", Timezone: "UTC", RunCmd: []Command{{Shell: "u"}},
		Routerd: Routerd{NodeRole: "u", ReportURL: "http://v/", Pointer: Pointer{URL: "http://u/"}},
		Scripts: []Script{{"part-002", []byte("#!/bin/v")}, {"part-002_", []byte("#!/bin/u")}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := clean(t, "", Node).Over(vendor); got.Routerd != vendor.Config.Routerd || got.Hostname != "v" {
		t.Errorf("without user-data: %+v", got)
	}
	if got := clean(t, header+"vendor_data: {enabled: false}", Node).Over(vendor); !cmp.Equal(got, Config{}) {
		t.Errorf("with vendor-data off: %+v", got)
	}
	if got := clean(t, header+"hostname: disk", Node).Over(nil, clean(t, header+"timezone: CET", Node), vendor); got.Hostname != "disk" || got.Timezone != "CET" || got.Routerd != vendor.Config.Routerd {
		t.Errorf("with three layers: %+v", got)
	}
	for data, want := range map[string]string{`"#!x"`: "#!x", `{"cloud-init": "#!x"}`: "#!x", "#!x": "#!x", "{}": "", "": ""} {
		if got := UnwrapVendorJSON([]byte(data)); string(got) != want {
			t.Errorf("vendor_data.json %s gives %q", data, got)
		}
	}
}

func TestMetaData(t *testing.T) {
	key := sshKey(1) + ` "a@b.example" 🌐`
	written := MetaData{InstanceID: "0012", Hostname: "0123", FQDN: "0123.lab", AuthorizedKeys: []string{key}}
	for data, want := range map[string]MetaData{
		"": {}, "{}": {}, string(written.Marshal()): written,
		"instance-id: 1e3\r\nlocal-hostname: 0123\r\ndsmode: net\r\n": {InstanceID: "1e3", Hostname: "0123"},
		"local-hostname: 10.0.0.7\nseedfrom: /a":                      {Hostname: "ip-10-0-0-7", SeedFrom: "/a"},
		"public-keys: |\n  " + sshKey(1) + "\n  " + sshKey(2):         {AuthorizedKeys: []string{sshKey(1), sshKey(2)}},
		"public-keys: {a: [" + sshKey(1) + "], b: " + sshKey(1) + "}": {AuthorizedKeys: []string{sshKey(1)}},
		"{\n\t" + `"uuid":"u","hostname":"a.b","name":"\ud83c\udf10","public_keys":{"k":"` + sshKey(1) + `\n"},"network_config":{"content_path":"\/content\/0000"}}`: {
			InstanceID: "u", Hostname: "a", FQDN: "a.b", AuthorizedKeys: []string{sshKey(1)}, NetworkConfigPath: "/content/0000",
		},
		`{"network_config":{"content_path":"\/content\/0000"}}`: {NetworkConfigPath: "/content/0000"},
	} {
		got, problems := ParseMetaData("m", []byte(data))
		if diff := cmp.Diff(want, got); diff != "" || problems != nil {
			t.Errorf("%q: %s%v", data, diff, problems)
		}
	}
	got, problems := ParseMetaData("m", []byte("local-hostname: a b\npublic-keys: [bad, "+sshKey(1)+"]"))
	if brief(problems) != "1:17 meta_data_invalid, 2:15 meta_data_invalid" || problems[0].Severity != diag.Error || len(got.AuthorizedKeys) != 1 {
		t.Errorf("got %+v, %v", got, problems)
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	one, body := sshKey(1)+" ops", strings.Fields(sshKey(1))[1]
	for _, data := range []string{
		one, "\ufeff# keys\r\n\r\n  " + one + " \r\n" + one + "\r\n", one[:40] + "\r\n" + one[40:],
		"\xff\xfe" + strings.Join(strings.Split(one, ""), "\x00") + "\x00",
		"---- BEGIN SSH2 PUBLIC KEY ----\r\nComment: \"ops\"\r\n" + body[:64] + "\r\n" + body[64:] + "\r\n---- END SSH2 PUBLIC KEY ----\r\n",
	} {
		if keys, problems := ParseAuthorizedKeys("k", []byte(data)); !cmp.Equal(keys, []string{one}) || problems != nil {
			t.Errorf("%q: got %q, %v", data, keys, problems)
		}
	}
	restricted := `from="10.0.0.0/8",command="a b" ` + sshKey(2)
	keys, problems := ParseAuthorizedKeys("k", []byte(one[:50]+"\n"+restricted+"\nkey: "+one+"\n-----BEGIN RSA PRIVATE"+" KEY-----\nMARKER\n-----END RSA PRIVATE KEY-----\n"))
	if !cmp.Equal(keys, []string{restricted}) || brief(problems) != "1:1 invalid_ssh_key, 3:1 invalid_ssh_key, 4:1 invalid_ssh_key" || !strings.Contains(problems[2].Message, "private") {
		t.Errorf("got %q, %v", keys, problems)
	}
	if got, err := ParseKey(one[:30] + "\r\n" + one[30:]); got != one {
		t.Errorf("a broken key gives %q, %v", got, err)
	}
	if _, err := ParseKey(one + "\n" + restricted); err == nil || !strings.Contains(err.Error(), "one line") {
		t.Errorf("two keys as one: %v", err)
	}
}
