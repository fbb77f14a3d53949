package userdata

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// checkDocument holds what is true of any input: a node gets only checked values,
// and what the host accepts means the same after a trip through a seed.
func checkDocument(t *testing.T, text string) {
	doc, _ := parse(text, Node)
	c := doc.Over(doc)
	if c.Hostname != "" && CheckHostname(c.Hostname) != nil || c.Routerd.Pointer.Refused && c.Routerd.Pointer.URL != "" {
		t.Fatalf("unchecked values in %+v", c)
	}
	for _, key := range c.AuthorizedKeys {
		if Fingerprint(key) == "" || strings.ContainsAny(key, "\r\n") {
			t.Fatalf("bad key %q", key)
		}
	}
	if doc.Review().HasErrors() {
		t.Fatal("a review gives only warnings")
	}
	operator, problems := Parse("f", []byte(text), Options{AllowSecrets: true})
	data, composed, _ := Compose(Platform{Hostname: "a", AuthorizedKeys: []string{sshKey(1)}}, operator, true)
	if problems.HasErrors() || data == nil {
		return
	}
	read, problems := parse(string(data), Node)
	if diff := cmp.Diff(composed.Config, read.Config); diff != "" || problems.HasErrors() || read.SHA256 != operator.SHA256 {
		t.Fatal(diff, problems, read.SHA256)
	}
}

func FuzzUserData(f *testing.F) {
	for _, body := range []string{
		"hostname: &h a\nfqdn: *h\nssh_authorized_keys: [" + sshKey(2) + "]\nrouterd: {config_url: http://a/, config_sha256: " + someSum + "}",
		"user: a\nusers: [default, {name: b, sudo: [x], groups: 'c,d', <<: {uid: 1}}]\nchpasswd: {list: 'a:R', users: [{name: a, type: RANDOM}]}",
		"write_files: [{path: /a, permissions: 0644, owner: 'a:b', encoding: b64, content: eA==, source: {uri: http://a/, headers: {a: b}}}]",
		"runcmd: [a, [b]]\npackages: [a, [b, c], {apt: [d]}]\nmerge_how: [[dict, replace]]\nconfigUrl: http://a/",
	} {
		f.Add(header + body)
	}
	f.Add(b64(gz("#!/bin/sh\r\n")))
	f.Fuzz(checkDocument)
}

func FuzzMIME(f *testing.F) {
	f.Add(terraform(header+"runcmd: [a]", "#!/bin/sh", "Content-Transfer-Encoding: base64\nContent-Disposition: attachment; filename=a\n|"+b64(gz(header))))
	f.Add("Content-Type: multipart/mixed; boundary=o\n\n--o\n" + terraform("Content-Type: text/cloud-config\nMerge-Type: dict()\nContent-Transfer-Encoding: quoted-printable\n|a=3A 1") + "\n--o--\n")
	data, _, _ := Compose(Platform{Hostname: "a"}, new(Document), false)
	f.Add(terraform(string(data), "#!x"))
	f.Fuzz(checkDocument)
}

func FuzzMerge(f *testing.F) {
	f.Add("runcmd: [a, [b]]\nrouterd: {node_role: a}", "runcmd: [c, [d]]\nrouterd: {node_role: b}", "dict(recurse_list,recurse_str)+list(recurse_list)+str(append)")
	f.Add("users: [{name: a}]\nhostname: a", "users: {b: 1}\nhostname: ~\nmerge_how: [{name: dict, settings: [allow_delete, recurse_array]}]", "list(prepend)")
	f.Fuzz(func(t *testing.T, earlier, later, rules string) {
		checkDocument(t, terraform(header+earlier, "Merge-Type: "+rules+"\n|"+header+later))
	})
}
