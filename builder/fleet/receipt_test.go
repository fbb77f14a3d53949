package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

const remembered = `base_url: https://config.example.net/r
defaults: {ssh_key: ops.pub, user_data: common.yaml, vars: {zone: one}}
nodes:
  - {hostname: disk, config: vault, delivery: disk, network_config: net.yaml}
  - {hostname: url, config: router.yaml, role: hub, vars: {port: "1"}}
  - {hostname: follower, config: spoke, delivery: follow}
  - {hostname: own, config_url: "https://example.net/c.yaml", config_public_key: own.pub}
  - {hostname: warned, config_url: "http://10.0.0.1/c.yaml", config_signature_url: "http://10.0.0.1/c.sig"}
`

// spared names the nodes for which a run would take an earlier one's receipt.
func (s site) spared(opts Options) string {
	opts.Output = s.path("out")
	r := &run{Options: opts}
	defer r.close()
	must(s.t, r.open())
	_, err := r.check(s.t.Context(), s.path("fleet.yaml"), []byte(s.read("fleet.yaml")))
	must(s.t, err)
	var names []string
	for _, m := range r.members {
		if m.redeemed {
			names = append(names, m.Hostname)
		}
	}
	return strings.Join(names, " ")
}

func TestReceiptsHideNoChange(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"fleet.yaml": remembered, "net.yaml": "version: 2\nethernets: {ens18: {dhcp4: true}}\n", "own.pub": newKey(t).Public() + "\n",
		"spoke/router.yaml.tmpl": routerYAML + "zone: ${zone}\npeers:\n  - $each: hub\n    $item: ${each.port}\n", "spoke/secrets/wg": marker,
	})
	s.put("host-keys/spare", string(new(run).makeHostKey("").private))
	opts := Options{Key: newKey(t), MakeHostKeys: true, Remember: true, CacheDir: t.TempDir()}
	edit := func(name, from, to string) func() {
		return func() { s.put(name, strings.Replace(s.read(name), from, to, 1)) }
	}
	remove := func(name string) func() { return func() { must(t, os.Remove(s.path(name))) } }
	flip := func(pattern string) func() {
		return func() {
			names, _ := filepath.Glob(pattern)
			for _, name := range names {
				info, err := os.Stat(name)
				must(t, err)
				data, err := os.ReadFile(name)
				must(t, err)
				data[len(data)/2] ^= 1
				must(t, os.WriteFile(name, data, 0))
				must(t, os.Chtimes(name, info.ModTime(), info.ModTime()))
			}
		}
	}
	const all = "disk url follower own warned"
	s.write("fleet.yaml", opts)
	s.write("fleet.yaml", opts) // This one reads the host keys that the first has made.
	steps := []struct {
		name   string
		change func()
		redone string
	}{
		{"nothing", func() {}, ""},
		{"a secret", edit("vault/secrets/wg", "7f3a", "7f3b"), "disk"},
		{"a new secret", func() { s.put("spoke/secrets/psk", marker) }, "follower"},
		{"a config", edit("router.yaml", "name: r", "name: s"), "url"},
		{"a template", edit("spoke/router.yaml.tmpl", "name: r", "name: s"), "follower"},
		{"another node's variable", edit("fleet.yaml", `port: "1"`, `port: "2"`), "url follower warned"},
		{"a network", edit("net.yaml", "ens18", "ens19"), "disk"},
		{"a login key", edit("ops.pub", " ops", " new"), all},
		{"user-data", edit("common.yaml", "echo", "true"), all},
		{"a public key", func() { s.put("own.pub", newKey(t).Public()) }, "own"},
		{"a host key", func() { s.put("host-keys/url", s.read("host-keys/spare")) }, "url"},
		{"the line of a warning", edit("fleet.yaml", "nodes:", "\nnodes:"), "warned"},
		{"a bit of an order", flip(s.path("out/www/follower/order*")), "follower"},
		{"a default", edit("fleet.yaml", "zone: one", "zone: two"), all},
		{"the base URL", func() { opts.BaseURL = "https://other.example.net" }, all},
		{"the signing key", func() { opts.OldKey, opts.Key = opts.Key, newKey(t) }, all},
		{"a bit of a seed", flip(s.path("out/disk/cidata.iso")), "disk"},
		{"a bit of a signature", flip(s.path("out/www/url/*.minisig")), "url"},
		{"a lost script", remove("out/own/attach-pve-iso.sh"), "own"},
		{"a lost list of sealed bundles", remove("out/" + sealedFile), "follower"},
		{"a lost manifest", remove("out/manifest.json"), "follower"},
		{"a file of a run that was cut short", func() {
			s.put("out/own/cidata.img", "")
			s.put("out/"+ledgerFile, s.read("out/"+ledgerFile)+"own/cidata.img\n")
		}, "own"},
		{"a bit of the receipts", flip(filepath.Join(opts.CacheDir, "locks", "*.json")), all},
		{"an open secret", func() { must(t, os.Chmod(s.path("out/disk/config.iso"), 0o644)) }, map[bool]string{true: "disk"}[platform.HasModes]},
	}
	for _, step := range steps {
		step.change()
		var redone []string
		spared := s.spared(opts)
		for name := range strings.FieldsSeq(all) {
			if !strings.Contains(spared, name) {
				redone = append(redone, name)
			}
		}
		if got := strings.Join(redone, " "); got != step.redone {
			t.Errorf("%s: redone %q, want %q", step.name, got, step.redone)
		}
		quick, tree, slow := s.try("fleet.yaml", opts), s.tree(), opts
		slow.Remember = false
		full := s.try("fleet.yaml", slow)
		must(t, full.Problems.Err())
		want(t, quick.Problems.Error(), full.Problems.Error())
		want(t, s.tree(), tree)
	}
	opts.Stage = true
	edit("spoke/secrets/psk", "7f3a", "7f3b")()
	s.write("fleet.yaml", opts)
	want(t, s.spared(opts), "disk url own warned")
}
