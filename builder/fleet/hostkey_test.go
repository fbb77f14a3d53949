package fleet

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

const withSecrets = `base_url: https://config.example.net/r
defaults: {delivery: follow, config: vault}
nodes:
  - {hostname: a, mac: "bc:24:11:00:00:01", address: [192.0.2.1/24, "2001:db8::1/64"]}
  - {hostname: b}
`

func TestSecretsAreEncryptedToTheHostKey(t *testing.T) {
	s, opts := newFollowers(t, withSecrets)
	s.wantRefusal(opts, "--make-host-keys")
	opts.MakeHostKeys, opts.DryRun = true, true
	want(t, s.try("fleet.yaml", opts).Inputs, []string{s.path("host-keys/a"), s.path("host-keys/b")})
	_, err := os.Stat(s.path("host-keys"))
	want(t, os.IsNotExist(err), true)

	opts.DryRun = false
	s.write("fleet.yaml", opts)
	before, private, sealed := s.tree(), s.read("host-keys/a"), s.ordered(s.order("a", nil))
	open := func(keyFile string) ([]byte, bool, error) {
		identities, err := loadIdentities([]string{s.path(keyFile)})
		must(t, err)
		return decrypt(sealed, identities)
	}
	plain, _, err := open("host-keys/a")
	must(t, err)
	b, err := bundle.Read(plain)
	must(t, err)
	want(t, b.Secrets, []bundle.Secret{{Name: "wg", Data: []byte(marker)}})
	_, _, err = open("host-keys/b")
	testenv.WantError(t, err, "none of the identities")
	for name := range before {
		want(t, []any{name, strings.Contains(s.read("out/"+name), private)}, []any{name, name == "a/config.iso"})
	}
	want(t, s.read("out/known_hosts"), "a,192.0.2.1,2001:db8::1 "+s.manifest()[0].HostKey+"\nb "+s.manifest()[1].HostKey+"\n")
	want(t, []string{before["a/config.iso"][:3], before[sealedFile][:3]}, []string{"600", "600"})

	s.write("fleet.yaml", opts)
	want(t, s.tree(), before)
	// Nor does a change that was staged and taken back give a new order.
	opts.Stage = true
	s.put("vault/secrets/wg", "other")
	want(t, s.write("fleet.yaml", opts), "changed a, changed b")
	s.put("vault/secrets/wg", marker)
	s.write("fleet.yaml", opts)
	want(t, []string{s.tree()["www/a/order"], s.tree()["staged_orders/a"]}, []string{before["www/a/order"], ""})
}

func TestHostKeysAsPeopleKeepThem(t *testing.T) {
	t.Parallel()
	const fleet = "nodes: [{hostname: a}]"
	made := newSite(t, map[string]string{"fleet.yaml": fleet})
	made.write("fleet.yaml", Options{MakeHostKeys: true})
	private, public := made.read("host-keys/a"), made.manifest()[0].HostKey
	for name, files := range map[string]map[string]string{
		"from Notepad":    {"fleet.yaml": fleet, "host-keys/a": "\ufeff" + strings.ReplaceAll(strings.TrimSpace(private), "\n", " \r\n")},
		"from PowerShell": {"fleet.yaml": fleet, "host-keys/a": utf16LE(private)},
		"elsewhere":       {"fleet.yaml": "nodes: [{hostname: a, host_key: k}]", "k": private},
		"public file":     {"fleet.yaml": fleet, "host-keys/a.pub": public + " root@a\r\n"},
		"public line":     {"fleet.yaml": "nodes: [{hostname: a, host_key: " + public + "}]"},
		"public scan":     {"fleet.yaml": fleet, "host-keys/a.pub": "# a:22 SSH-2.0-OpenSSH\n192.0.2.1 " + public + "\n"},
	} {
		s := newSite(t, files)
		want(t, len(s.try("fleet.yaml", Options{MakeHostKeys: true}).Inputs), 0)
		disk := made.tree()["a/config.iso"]
		if strings.HasPrefix(name, "public") {
			disk = ""
		}
		want(t, []string{name, s.read("out/known_hosts"), s.tree()["a/config.iso"]}, []string{name, "a " + public + "\n", disk})
	}
}

func TestBadHostKeys(t *testing.T) {
	encode := func(block *pem.Block, err error) string {
		must(t, err)
		return string(pem.EncodeToMemory(block))
	}
	_, good, _ := ed25519.GenerateKey(nil)
	curve, _ := ecdsa.GenerateKey(elliptic.P256(), nil)
	private := encode(ssh.MarshalPrivateKey(good, ""))
	s := newSite(t, map[string]string{
		"good": private, "cut": private[:200], "ecdsa": encode(ssh.MarshalPrivateKey(curve, "")), "two.pub": sshKey + "\n" + sshKey + "\n",
		"locked": encode(ssh.MarshalPrivateKeyWithPassphrase(good, "", []byte("p"))), "empty": "",
	})
	for node, reason := range map[string]string{
		"host_key: cut":                                 "it is not an SSH private key",
		"host_key: ecdsa":                               "not an Ed25519 key",
		"host_key: locked":                              "it has a passphrase",
		"host_key: two.pub":                             "not one SSH key",
		"host_key: empty":                               "not one SSH key",
		"host_key: gone.pub":                            "no such file",
		"host_key: good, provider: aws":                 "never holds a private key",
		"host_key: good}, {hostname: b, host_key: good": "is also that of the node",
		`host_key: "` + strings.ReplaceAll(private, "\n", `\n`) + `"`: "host_key holds a private key",
	} {
		s.put("fleet.yaml", "nodes: [{hostname: new}, {hostname: a, "+node+"}]")
		s.wantRefusal(Options{MakeHostKeys: true}, reason)
	}
	_, err := os.Stat(s.path("host-keys"))
	want(t, os.IsNotExist(err), true)
}
