package userdata

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The properties are checked on the same inputs in every run, unless a flag says otherwise.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func compose(t *testing.T, p Platform, operator *Document) string {
	t.Helper()
	data, _, problems := Compose(p, operator, false)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	return string(data)
}

func platforms() *rapid.Generator[Platform] {
	line := rapid.OneOf(
		rapid.SampledFrom([]string{"", "no", "0123", "~", `"a@b.example"`, "a: b #c", "$(x) `y` \\", "MIME-Version: 1", "52:54:00:12:34:56"}),
		rapid.StringMatching(`[!-~ü🌐\x{2028}]([ -~ü\t]{0,20}[!-~])?`).Filter(func(s string) bool { return s == strings.TrimSpace(s) }),
	)
	return rapid.Custom(func(t *rapid.T) Platform {
		p := Platform{
			Hostname:        rapid.OneOf(rapid.SampledFrom([]string{"0123", "no", "1e3", "null"}), rapid.StringMatching(`[a-z0-9]{1,9}`)).Draw(t, "hostname"),
			LoginUser:       rapid.SampledFrom([]string{"", "root", "ops", "on"}).Draw(t, "user"),
			PasswordHash:    rapid.SampledFrom([]string{"", someHash, yescrypt}).Draw(t, "hash"),
			DisableRoot:     rapid.Bool().Draw(t, "disable root"),
			SSHPasswordAuth: rapid.Bool().Draw(t, "password auth"),
			Routerd: Routerd{
				NodeRole: line.Draw(t, "role"), TransportSecretRef: line.Draw(t, "ref"), KeepUplinkDHCP: rapid.Bool().Draw(t, "keep"),
				Pointer: rapid.SampledFrom([]Pointer{{}, {URL: someURL + "?a=b#c", SHA256: someSum}, {URL: someURL, PublicKey: publicKey}}).Draw(t, "pointer"),
			},
		}
		p.KeepLinks = rapid.SampledFrom([][]string{nil, {"ens20"}, {"0123", "no"}}).Draw(t, "links")
		p.ConfirmTimeout = rapid.SampledFrom([]string{"", "90s", "1m30s"}).Draw(t, "timeout")
		if command := line.Draw(t, "command"); command != "" {
			p.HealthChecks = []HealthCheck{{Ping: "2001:db8::1"}, {TCP: "[::1]:22"}, {Run: command + "\n" + command}}
		}
		for i, comment := range rapid.SliceOfN(line, 0, 2).Draw(t, "comments") {
			p.AuthorizedKeys = append(p.AuthorizedKeys, strings.TrimSpace(sshKey(byte(i))+" "+comment))
		}
		return p
	})
}

// operatorFiles try to override whatever a platform can say, without merge_how.
func operatorFiles() *rapid.Generator[string] {
	lines := rapid.SliceOfDistinct(rapid.SampledFrom([]string{
		"hostname: other", "hostname:", "fqdn: other.lab", "user: other", "user: {name: other, shell: /bin/sh}", "users: [default, bob]",
		"ssh_authorized_keys: [" + sshKey(9) + "]", "ssh_authorized_keys: " + sshKey(9), "ssh_pwauth: false", "disable_root: false",
		"routerd: {node_role: other, config_url: 'http://other/'}", "routerd:", "chpasswd: {list: ['bob:x']}", "config-url: http://old/", "runcmd: [echo ü]", "# --routerd-: ",
	}), func(line string) string { return strings.Split(line, ":")[0] })
	single := rapid.OneOf(
		rapid.Map(lines, func(lines []string) string { return header + strings.Join(lines, "\n") }),
		rapid.StringMatching(`#!/bin/sh\r?\n[a-c ü\r\n-]{0,30}`),
	)
	return rapid.Custom(func(t *rapid.T) string {
		text := single.Draw(t, "document")
		return rapid.SampledFrom([]string{"", text, "\ufeff" + crlf(text), b64(gz(text)), terraform(text, single.Draw(t, "second"))}).Draw(t, "form")
	})
}

func TestANodeReadsWhatWasComposed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		platform := platforms().Draw(t, "platform")
		operator, problems := parse(operatorFiles().Draw(t, "operator"), Operator)
		data, composed, more := Compose(platform, operator, true)
		if problems.HasErrors() || more.HasErrors() {
			t.Fatal(problems, more)
		}
		read, problems := parse(string(data), Node)
		if diff := cmp.Diff(composed.Config, read.Config) + cmp.Diff(&platform, read.Platform); diff != "" || problems.HasErrors() {
			t.Fatal(diff, problems)
		}
		if read.SHA256 != operator.SHA256 || read.Size != operator.Size {
			t.Fatalf("digest %s of %d bytes, want %s of %d", read.SHA256, read.Size, operator.SHA256, operator.Size)
		}
		if again, _, problems := Compose(*read.Platform, read, true); !bytes.Equal(again, data) {
			t.Fatalf("composed again:\n%s\nwant\n%s\n%v", again, data, problems)
		}
	})
}

func TestMergingNeverAltersAPlatformValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := platforms().Draw(t, "platform")
		operator, _ := parse(operatorFiles().Draw(t, "operator"), Operator)
		data, _, _ := Compose(p, operator, true)
		doc, _ := parse(string(data), Node)
		c := doc.Config
		kept := func(want, got string) bool { return want == "" || want == got }
		if !kept(p.Hostname, c.Hostname) || !kept(p.LoginUser, c.DefaultUser.Name) || !kept(p.Routerd.NodeRole, c.Routerd.NodeRole) ||
			!kept(p.Routerd.Pointer.URL, c.Routerd.Pointer.URL) || !kept(p.Routerd.Pointer.SHA256, c.Routerd.Pointer.SHA256) ||
			!strings.HasPrefix(strings.Join(c.AuthorizedKeys, "\n"), strings.Join(p.AuthorizedKeys, "\n")) ||
			p.DisableRoot && !c.DisableRoot || p.SSHPasswordAuth && !*c.SSHPasswordAuth || !kept(p.PasswordHash, c.DefaultUser.HashedPassword) {
			t.Fatalf("the node reads %+v", c)
		}
	})
}

func TestComposeWarnsAtTheOperatorsLine(t *testing.T) {
	operator := clean(t, header+"timezone: UTC\nhostname: mine\n", Operator)
	_, doc, problems := Compose(Platform{Hostname: "rt07"}, operator, false)
	if len(problems) != 1 || problems[0].Position() != "f:3:11" || problems[0].Code != "merge_ignored" || doc.Config.Hostname != "rt07" {
		t.Errorf("got %s, %v", doc.Config.Hostname, problems)
	}
	operator = clean(t, header+"hostname: mine\nmerge_how: dict(replace)\n", Operator)
	if doc := clean(t, compose(t, Platform{Hostname: "rt07"}, operator), Node); doc.Config.Hostname != "mine" {
		t.Errorf("merge_how did not apply: %s", doc.Config.Hostname)
	}
}

func TestComposeRefuses(t *testing.T) {
	broken, _ := parse(header+"a: [", Seed)
	for _, c := range []struct {
		platform Platform
		operator *Document
		code     string
	}{
		{platform: Platform{Hostname: "a\nruncmd: [x]"}, code: "invalid_hostname"},
		{platform: Platform{LoginUser: "$(id)"}, code: "invalid_value"},
		{platform: Platform{PasswordHash: "MARKER"}, code: "invalid_value"},
		{platform: Platform{AuthorizedKeys: []string{"MARKER"}}, code: "invalid_ssh_key"},
		{platform: Platform{Routerd: Routerd{NodeRole: "a\nb"}}, code: "invalid_value"},
		{platform: Platform{Routerd: Routerd{Pointer: Pointer{URL: someURL, SHA256: "abc"}}}, code: "invalid_digest"},
		{platform: Platform{Routerd: Routerd{Pointer: Pointer{URL: "https://u:MARKER@h/"}}}, code: "secret_in_user_data"},
		{Platform{PasswordHash: yescrypt}, clean(t, header+"password: MARKER", Operator), "invalid_value"},
		{Platform{Hostname: "a"}, broken, "user_data_invalid"},
	} {
		data, _, problems := Compose(c.platform, c.operator, false)
		if data != nil || !problems.Has(c.code) || strings.Contains(problems.Error(), "MARKER") {
			t.Errorf("%+v: want %s, got %v", c.platform, c.code, problems)
		}
	}
}

func TestASeedMayHoldADocumentOfTheFullSize(t *testing.T) {
	operator := clean(t, header+"#ü"+strings.Repeat("x", MaxSize-len(header)-3), Operator)
	if doc := clean(t, compose(t, Platform{Hostname: "a"}, operator), Seed); doc.Size != MaxSize {
		t.Errorf("size %d", doc.Size)
	}
}

func TestEditsToASnippetAreNotHidden(t *testing.T) {
	operator := clean(t, header+"runcmd: [one]\n", Operator)
	data := compose(t, Platform{Hostname: "a"}, operator)
	if doc := clean(t, crlf(data), Node); doc.SHA256 != operator.SHA256 || doc.Platform == nil {
		t.Errorf("CRLF changed the digest to %s", doc.SHA256)
	}
	if doc := clean(t, strings.Replace(data, "[one]", "[two]", 1), Node); doc.SHA256 != digest([]byte(header+"runcmd: [two]\n")) {
		t.Errorf("an edited part has the digest %s", doc.SHA256)
	}
	edited := compose(t, Platform{Hostname: "a"}, nil) + "runcmd: [one]\n"
	if doc := clean(t, edited, Seed); doc.Platform != nil || doc.Size != len(edited) {
		t.Errorf("an extended platform part is still taken for one: %+v", doc.Platform)
	}
}
