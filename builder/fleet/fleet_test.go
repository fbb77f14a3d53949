package fleet

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

const (
	sshKey     = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops"
	routerYAML = "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: r}\nspec: {resources: []}\n"
	// marker stands in secrets, and must reach no message or manifest.
	marker = "MARKER-7f3a"
)

// site is a folder of inputs, with the output in out/.
type site struct {
	t   testing.TB
	dir string
}

func newSite(t testing.TB, files map[string]string) site {
	s := site{t, filepath.Join(t.TempDir(), "it's a $(site)")}
	all := map[string]string{
		"ops.pub": sshKey + "\n", "common.yaml": "#cloud-config\nruncmd: [echo " + marker + "]\n", "router.yaml": routerYAML,
		"vault/router.yaml": routerYAML, "vault/secrets/wg": marker,
	}
	maps.Copy(all, files)
	for name, content := range all {
		s.put(name, content)
	}
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) put(name, content string) {
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o644))
}

func (s site) read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(s.path(name))
	must(s.t, err)
	return string(data)
}

func (s site) try(name string, opts Options) *Result {
	s.t.Helper()
	opts.Output = s.path("out")
	result, err := Write(s.t.Context(), s.path(name), []byte(s.read(name)), opts)
	must(s.t, err)
	if strings.Contains(result.Problems.Error(), marker) {
		s.t.Errorf("a secret is in:\n%v", result.Problems)
	}
	return result
}

// write returns the run's changes as "status hostname" words.
func (s site) write(name string, opts Options) string {
	s.t.Helper()
	result := s.try(name, opts)
	must(s.t, result.Problems.Err())
	var changes []string
	for _, node := range result.Nodes {
		changes = append(changes, string(node.Status)+" "+node.Hostname)
	}
	return strings.Join(changes, ", ")
}

// tree maps each output file to its mode and a short hash.
func (s site) tree() map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(s.path("out")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			files[name] = fmt.Sprintf("%o %.4x", info.Mode(), sha256.Sum256([]byte(s.read("out/"+name))))
		}
		return nil
	})
	return files
}

func (s site) inspect(name string) *seed.Report {
	s.t.Helper()
	report, err := seed.Inspect(s.path("out/" + name))
	must(s.t, err)
	return report
}

func want[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const threeNodes = `version: 1
base_url: https://config.example.net/routerd/
defaults: {ssh_key: ops.pub, user_data: common.yaml, ssh_pwauth: false}
nodes:
  - {hostname: a, vmid: 101, config: router.yaml, config_version: 7, ssh_pwauth: true}
  - {hostname: b, vmid: 102, config: vault/, delivery: disk, mac: "bc:24:11:00:00:08", address: 192.0.2.8/24, gateway: 192.0.2.1}
  - {hostname: "0123", provider: aws, user_data: ""}
`

func TestOutput(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": threeNodes})
	key, err := sign.Generate()
	must(t, err)
	want(t, s.write("fleet.yaml", Options{Key: key}), "created a, created b, created 0123")

	pointer := s.inspect("a/cidata.iso").Config
	published := "www/a/" + pointer.SHA256 + ".tar.zst"
	modes := map[string]string{}
	for name, entry := range s.tree() {
		modes[name] = entry[:3]
	}
	want(t, modes, map[string]string{
		"manifest.json": "644", ledgerFile: "644", published: "644", published + ".minisig": "644",
		"a/cidata.iso": "600", "a/user-data.yaml": "600", "a/attach-pve-iso.sh": "755", "a/attach-pve-snippet.sh": "755",
		"b/cidata.iso": "600", "b/user-data.yaml": "600", "b/attach-pve-iso.sh": "755", "b/attach-pve-snippet.sh": "755",
		"b/config.iso": "600", "b/network-config.yaml": "600",
		"0123/cidata.iso": "644", "0123/user-data.yaml": "644", "0123/attach-aws.sh": "755",
	})

	data := []byte(s.read("out/" + published))
	want(t, pointer, seed.Pointer{URL: "https://config.example.net/routerd" + published[3:], SHA256: bundle.Digest(data), PublicKey: key.Public()})
	must(t, sign.Verify([]string{key.Public()}, bytes.NewReader(data), []byte(s.read("out/"+published+".minisig"))))
	b, err := bundle.Read(data)
	must(t, err)
	want(t, []any{b.Metadata.Node, b.Metadata.Version, string(b.Config)}, []any{"a", int64(7), routerYAML})
	want(t, s.inspect("0123/cidata.iso").Hostname, "0123")
	want(t, strings.Contains(s.read("out/b/user-data.yaml"), "ssh_pwauth"), false)

	manifest := s.read("out/manifest.json")
	for text, present := range map[string]bool{marker: false, bundle.Digest([]byte(s.read("common.yaml"))): true, bundle.Digest([]byte(s.read("out/b/config.iso"))): true} {
		want(t, strings.Contains(manifest, text), present)
	}
}

func TestRerun(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": threeNodes})
	want(t, s.write("fleet.yaml", Options{DryRun: true}), "created a, created b, created 0123")
	want(t, len(s.tree()), 0)
	s.write("fleet.yaml", Options{})
	first, oldBundle := s.tree(), "www/a/"+s.inspect("a/cidata.iso").Config.SHA256+".tar.zst"
	before, _ := os.Stat(s.path("out/b/cidata.iso"))
	want(t, s.write("fleet.yaml", Options{}), "unchanged a, unchanged b, unchanged 0123")

	s.put("router.yaml", routerYAML+"# new\n")
	want(t, s.write("fleet.yaml", Options{DryRun: true}), "changed a, unchanged b, unchanged 0123")
	want(t, s.tree(), first)
	s.put("out/0123/user-data.yaml", "edited")
	want(t, s.write("fleet.yaml", Options{}), "changed a, unchanged b, changed 0123")
	want(t, s.tree()[oldBundle], first[oldBundle])
	want(t, s.tree()["0123/user-data.yaml"], first["0123/user-data.yaml"])
	after, _ := os.Stat(s.path("out/b/cidata.iso"))
	want(t, os.SameFile(before, after), true)

	s.put("out/b/notes.txt", "mine")
	s.put("fleet.yaml", "nodes: [{hostname: b}]")
	want(t, s.write("fleet.yaml", Options{}), "changed b, dropped 0123, dropped a")
	want(t, []bool{s.tree()["b/config.iso"] != "", s.tree()["b/notes.txt"] != "", s.tree()["a/cidata.iso"] != ""}, []bool{false, true, true})
}

func TestForeignManifestIsKept(t *testing.T) {
	s := newSite(t, map[string]string{"out/manifest.json": `{"version": 1}`})
	_, err := Write(t.Context(), "fleet.yaml", Starter, Options{Output: s.path("out")})
	want(t, strings.Contains(fmt.Sprint(err), "not a fleet's manifest"), true)
	want(t, len(s.tree()), 1)
}

func TestStarterIsValid(t *testing.T) { want(t, len(Check("fleet.yaml", Starter, Options{})), 0) }

func TestSecretsGoByURLOnlyWhenAllowed(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": "base_url: https://example.net\nnodes: [{hostname: a, config: vault}]"})
	want(t, summary(s.try("fleet.yaml", Options{}).Problems), "fleet.yaml:2 secrets_by_url")
	problems := s.try("fleet.yaml", Options{AllowSecrets: true}).Problems
	want(t, []bool{problems.HasErrors(), problems.Has("secrets_by_url")}, []bool{false, true})
	want(t, s.tree()["www/a/"+s.inspect("a/cidata.iso").Config.SHA256+".tar.zst"][:3], "600")
}

func TestASecretInsideTheConfigMakesItsBundlePrivate(t *testing.T) {
	s := newSite(t, map[string]string{"fleet.yaml": threeNodes, "router.yaml": routerYAML + "privateKey: " + marker + "\n"})
	problems := s.try("fleet.yaml", Options{}).Problems
	want(t, []bool{problems.HasErrors(), problems.Has("secret_in_config")}, []bool{false, true})
	want(t, s.tree()["www/a/"+s.inspect("a/cidata.iso").Config.SHA256+".tar.zst"][:3], "600")
}

func TestEncryptedInputsGiveTheSameOutput(t *testing.T) {
	identity, _ := age.GenerateX25519Identity()
	stranger, _ := age.GenerateX25519Identity()
	encrypt := func(text string) string {
		var out bytes.Buffer
		w, err := age.Encrypt(&out, identity.Recipient())
		must(t, err)
		fmt.Fprint(w, text)
		must(t, w.Close())
		return out.String()
	}
	plain := newSite(t, map[string]string{"fleet.yaml": threeNodes})
	plain.write("fleet.yaml", Options{})

	var armored strings.Builder
	w := armor.NewWriter(&armored)
	fmt.Fprint(w, encrypt(plain.read("common.yaml")))
	must(t, w.Close())
	s := newSite(t, map[string]string{
		"fleet.yaml": threeNodes, "key": identity.String() + "\r\n", "stranger": stranger.String(),
		"common.yaml": strings.ReplaceAll(armored.String(), "\n", "\r\n"), "router.yaml": encrypt(routerYAML), "vault/secrets/wg.age": encrypt(marker),
	})
	must(t, os.Remove(s.path("vault/secrets/wg")))
	want(t, summary(s.try("fleet.yaml", Options{}).Problems), "fleet.yaml:3 encrypted_input, fleet.yaml:5 encrypted_input, fleet.yaml:6 encrypted_input")
	want(t, Check(s.path("fleet.yaml"), []byte(threeNodes), Options{}).HasErrors(), false)
	refused := s.try("fleet.yaml", Options{Identities: []string{s.path("stranger")}}).Problems
	want(t, strings.Count(refused.Error(), "none of the identities"), 3)

	// What was worth encrypting is not published unasked.
	opts := Options{Identities: []string{s.path("stranger"), s.path("key")}}
	want(t, summary(s.try("fleet.yaml", opts).Problems), "fleet.yaml:5 secrets_by_url")
	opts.AllowSecrets = true
	s.write("fleet.yaml", opts)
	tree, published := plain.tree(), "www/a/"+s.inspect("a/cidata.iso").Config.SHA256+".tar.zst"
	tree[published] = "600" + tree[published][3:]
	want(t, s.tree(), tree)
}

// summary lists the errors as "file:line code".
func summary(problems diag.List) string {
	var lines []string
	for _, p := range problems {
		if p.Severity == diag.Error {
			lines = append(lines, fmt.Sprintf("%s:%d %s", filepath.Base(p.File), p.Line, p.Code))
		}
	}
	return strings.Join(lines, ", ")
}
