//go:build system

package validate

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

func sshKey(n byte, comment string) string {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32)).Public())
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + comment
}

// reading is what cloud-init, or a node, makes of a seed.
type reading struct {
	Hostname, LoginUser      string
	Keys, Scripts, Addresses []string
	Config                   json.RawMessage
}

func seedsToCompare(t *testing.T) (all []seed.Settings) {
	t.Helper()
	const header = "#cloud-config\n"
	rich := header + "# Zürich\nhostname: loses\nuser: {name: loses, shell: /bin/sh}\nusers: [default, bob]\nssh_authorized_keys: [" + sshKey(2, "bob") + "]\n" +
		"routerd: {node_role: loses, report_url: 'http://10.0.0.1/'}\nruncmd: [echo ü 🌐]\nwrite_files:\n- path: /a\n  permissions: '0600'\n  content: |\n    a\n"
	multipart := "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n--b\n\n" + rich + "--b\n\n#!/bin/sh\necho ü\n\n--b\n\n" + header + "runcmd: [two]\n" +
		"--b\nContent-Disposition: attachment; filename=00-first\n\n#!/bin/sh\n--b--\n"
	keys := []string{sshKey(1, `"a@b.example" it's: #ü`)}
	network := netconfig.Config{Links: []netconfig.Link{{MAC: "52:54:00:12:34:56", Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.7/24")}}}}
	for _, platform := range []userdata.Platform{
		{Hostname: "0123", AuthorizedKeys: keys, LoginUser: "root", PasswordHash: "$6$salt$hash", SSHPasswordAuth: true},
		{Hostname: "no.lab.example", LoginUser: "on", PasswordHash: "$y$j9T$salt$hash", DisableRoot: true, Routerd: userdata.Routerd{
			NodeRole: "MIME-Version: 1", Pointer: userdata.Pointer{URL: "https://example.net/a?b=c", SHA256: strings.Repeat("1", 64)},
		}},
	} {
		for _, text := range []string{
			"", rich, "\ufeff" + strings.ReplaceAll(rich, "\n", "\r\n"), gzipped([]byte(multipart)), "#!/bin/sh\r\necho a\r\n", header,
			header + "hostname: wins\nmerge_how: dict(replace)\n",
		} {
			doc, problems := userdata.Parse("f", []byte(text), userdata.Options{})
			if problems.HasErrors() {
				t.Fatal(problems)
			}
			all = append(all, seed.Settings{Platform: platform, Document: doc, Network: network.Marshal()})
		}
	}
	return all
}

// writeAndExtract writes a seed disk, and unpacks it with a program that is not ours.
func writeAndExtract(t *testing.T, settings seed.Settings, format seed.Format) (image, folder string) {
	t.Helper()
	s, problems := seed.New(settings)
	if s == nil {
		t.Fatal(problems)
	}
	image, folder = filepath.Join(t.TempDir(), "seed"), t.TempDir()
	data, err := s.Encode(format)
	if err == nil {
		err = os.WriteFile(image, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"mcopy", "-i", image, "::*", folder}
	if format == seed.ISO {
		args = []string{"xorriso", "-osirrox", "on", "-indev", image, "-extract", "/", folder, "-rollback_end"}
	}
	if out, err := exec.CommandContext(t.Context(), testenv.Program(t, args[0]), args[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if err := os.Chmod(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	return image, folder
}

func readAsNode(t *testing.T, image string) (reading, userdata.Config) {
	t.Helper()
	s, err := seed.Read(image)
	if err != nil {
		t.Fatal(err)
	}
	doc, _ := userdata.Parse("f", s.UserData, userdata.Options{Mode: userdata.Node})
	c := doc.Config
	r := reading{Hostname: c.Hostname, LoginUser: c.DefaultUser.Name, Scripts: []string{}}
	r.Keys = append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.AuthorizedKeys, s.Meta.AuthorizedKeys))))...)
	for _, script := range c.Scripts {
		r.Scripts = append(r.Scripts, string(script.Body))
	}
	network, _ := netconfig.Parse("f", s.Network)
	for _, link := range network.Links {
		r.Addresses = append(r.Addresses, link.MAC+" "+link.Addresses[0].String())
	}
	c.Scripts = nil
	return r, c
}

func TestCloudInitReadsOurSeedsAsANodeDoes(t *testing.T) {
	var images []string
	var questions []struct{ Seed string }
	for i, settings := range seedsToCompare(t) {
		image, folder := writeAndExtract(t, settings, []seed.Format{seed.ISO, seed.FAT}[i%2])
		images, questions = append(images, image), append(questions, struct{ Seed string }{folder})
	}
	var answers []reading
	testenv.CloudInit(t, questions, &answers)
	for i, image := range images {
		theirs := answers[i]
		ours, config := readAsNode(t, image)
		// cloud-init's merged document is one part, so reading it involves no merge of ours.
		merged, problems := userdata.Parse("f", append([]byte("#cloud-config\n"), theirs.Config...), userdata.Options{Mode: userdata.Node})
		theirs.Config = nil
		if diff := cmp.Diff(theirs, ours) + cmp.Diff(merged.Config, config); diff != "" || problems.HasErrors() {
			t.Errorf("seed %d (-cloud-init +node):\n%s%v", i, diff, problems)
		}
	}
}
