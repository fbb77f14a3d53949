package plan_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/crypto/ssh"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
)

type files map[string]string

func (f files) fs() fs.FS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

// router returns a valid config that can be told from others by its name.
func router(name string) string {
	return "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: " + name + "}\nspec: {resources: []}\n"
}

func digest(text string) string { return bundle.Digest([]byte(text)) }

func key(seed byte) string {
	public, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)).Public())
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
}

// keptState is the state disk of a node called "kept", with key 9 and a config called "cached".
// Its meta-data and vendor-data called it "meta" and "vendor".
func keptState(t *testing.T) fs.FS {
	t.Helper()
	dir := t.TempDir()
	disk, err := state.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	if err := disk.Claim(state.Identity{Hostname: "kept", AuthorizedKeys: []string{key(9)}, Details: state.Details{OtherNames: []string{"meta", "vendor"}}}).Err(); err != nil {
		t.Fatal(err)
	}
	if err := disk.SaveConfig(state.Validated{Bundle: &bundle.Bundle{Config: []byte(router("cached"))}, SHA256: digest(router("cached"))}); err != nil {
		t.Fatal(err)
	}
	return os.DirFS(dir)
}

func identify(m *plan.Machine, seed, disk files, complete bool) *plan.Identity {
	m.NICs = []netconfig.NIC{{Name: "ens3", MAC: "bc:24:11:00:00:07"}}
	if disk != nil {
		m.ConfigDisks = []source.Volume{{Name: "sdb", Files: disk.fs()}}
	}
	var places source.Places
	if seed != nil {
		places.Embedded = seed.fs()
	}
	found, _ := source.Find(places)
	return m.Identify(found, complete)
}

func TestIdentity(t *testing.T) {
	doc := func(hostname string, keys ...string) string {
		return "#cloud-config\n" + hostname + "\nssh_authorized_keys: [" + strings.Join(keys, ", ") + "]\n"
	}
	meta := "local-hostname: meta.example\npublic-keys: [" + key(2) + "]\n"
	kept := keptState(t)
	for name, c := range map[string]struct {
		seed, disk files
		state      fs.FS
		incomplete bool
		hostname   string
		keys       []byte
		code       string
	}{
		"config disk first":         {seed: files{"user-data": doc("hostname: user")}, disk: files{"user-data": doc("hostname: disk")}, hostname: "disk"},
		"nameless disk":             {seed: files{"meta-data": meta}, disk: files{"user-data": doc(""), "authorized_keys": key(3)}, hostname: "meta", keys: []byte{2, 3}},
		"then user-data":            {seed: files{"user-data": doc("hostname: 0123", key(1), key(2)), "meta-data": meta}, hostname: "0123", keys: []byte{1, 2}},
		"then vendor-data":          {seed: files{"vendor-data": doc("hostname: vendor"), "meta-data": meta}, hostname: "vendor", keys: []byte{2}},
		"vendor under a disk":       {seed: files{"vendor-data": doc("hostname: vendor")}, disk: files{"user-data": doc("")}, hostname: "vendor"},
		"empty user-data":           {seed: files{"user-data": "", "meta-data": meta}, hostname: "meta", keys: []byte{2}},
		"no header":                 {seed: files{"user-data": "hostname: x\n", "meta-data": meta}, hostname: "meta", keys: []byte{2}, code: "user_data_invalid"},
		"then the state disk":       {state: kept, hostname: "kept", keys: []byte{9}, code: "identity_from_state"},
		"then the default":          {hostname: "routerd-live", code: "hostname_missing"},
		"a clone":                   {seed: files{"user-data": doc("hostname: other")}, state: kept, incomplete: true, hostname: "other"},
		"a replaced key":            {seed: files{"user-data": doc("", key(1))}, state: kept, hostname: "kept", keys: []byte{1}},
		"a withdrawn key":           {seed: files{"user-data": doc("hostname: kept")}, state: kept, hostname: "kept"},
		"a broken seed":             {seed: files{"user-data": "#cloud-config\n[", "meta-data": "local-hostname: kept"}, state: kept, hostname: "kept", keys: []byte{9}},
		"a typo marks no clone":     {seed: files{"user-data": "#cloud-config\nhostname: kept\n[", "meta-data": meta}, state: kept, hostname: "kept", keys: []byte{2}},
		"a clone with a bad item":   {seed: files{"user-data": doc("", "junk", key(1)), "meta-data": meta}, state: kept, hostname: "meta", keys: []byte{1, 2}},
		"a clone with a typo":       {seed: files{"user-data": "#cloud-config\n[", "meta-data": "local-hostname: other"}, state: kept, hostname: "other"},
		"a bad name marks no clone": {seed: files{"user-data": doc("hostname: kept!", key(1)), "meta-data": meta}, state: kept, hostname: "kept", keys: []byte{1, 2}},
		"a clone with a bad name":   {seed: files{"user-data": doc("hostname: other!"), "meta-data": "local-hostname: other"}, state: kept, hostname: "other"},
		"unreadable user-data":      {seed: files{"user-data/x": "", "meta-data": meta}, state: kept, hostname: "kept", keys: []byte{2}, code: "disk_unreadable"},
		"a typo above vendor-data":  {seed: files{"user-data": "#cloud-config\n[", "vendor-data": doc("hostname: vendor")}, state: kept, hostname: "kept", keys: []byte{9}},
		"a typo on the config disk": {seed: files{"meta-data": meta}, disk: files{"user-data": "#cloud-config\n["}, state: kept, hostname: "kept", keys: []byte{2}},
		"a typo below the name":     {seed: files{"user-data": doc("hostname: meta"), "vendor-data": "#cloud-config\n["}, state: kept, hostname: "meta"},
		"root is disabled":          {seed: files{"user-data": doc("hostname: a\ndisable_root: true", key(1))}, hostname: "a"},
		"metadata down":             {disk: files{"authorized_keys": key(3)}, state: kept, incomplete: true, hostname: "kept", keys: []byte{3, 9}},
		"a host's own keys": {
			seed: files{"user-data": doc("hostname: rt07")}, disk: files{"authorized_keys": key(3), "routerd/hosts/rt07/authorized_keys": key(4)},
			hostname: "rt07", keys: []byte{4},
		},
	} {
		t.Run(name, func(t *testing.T) {
			id := identify(&plan.Machine{State: c.state}, c.seed, c.disk, !c.incomplete)
			var keys []string
			for _, seed := range c.keys {
				keys = append(keys, key(seed))
			}
			if id.Hostname != c.hostname || !slices.Equal(id.Keys, keys) || c.code != "" && !id.Problems.Has(c.code) {
				t.Errorf("got %s with %v and %v, want %s with keys %v and %q", id.Hostname, id.Keys, id.Problems, c.hostname, c.keys, c.code)
			}
		})
	}
}

func TestChoice(t *testing.T) {
	server := httptest.NewServer(http.FileServerFS(files{"a": router("a"), "b": router("b"), "junk": "kind: Pod\n", "cut": "\x1f\x8b\x08\x00"}.fs()))
	defer server.Close()
	pointer := func(path, extra string) string {
		return fmt.Sprintf("routerd: {config_url: %s/%s, %s}\n", server.URL, path, extra)
	}
	wrong, kept := "config_sha256: "+digest("something else"), keptState(t)
	for name, c := range map[string]struct {
		userData, vendorData, imageDefault string
		disk                               files
		state                              fs.FS
		// want is the source, the config's name and the codes of the errors.
		want string
	}{
		"a disk beats the URL":      {userData: pointer("a", ""), disk: files{"router.yaml": router("disk")}, want: "config-disk disk"},
		"a bad disk loses":          {userData: pointer("a", ""), disk: files{"router.yaml": "kind: Pod"}, want: "url a config_invalid"},
		"a disk's pointer is whole": {userData: pointer("a", wrong), disk: files{"user-data": "#cloud-config\n" + pointer("b", "")}, want: "url b"},
		"a disk for others":         {disk: files{"routerd/hosts/other.yaml": router("disk")}, want: "default kept config_not_found"},
		"a disk of keys":            {disk: files{"authorized_keys": key(1)}, want: "default kept"},
		"vendor-data's pointer":     {vendorData: pointer("b", ""), want: "url b"},
		"user-data's over vendor's": {userData: pointer("a", ""), vendorData: pointer("b", wrong), want: "url a"},
		"the URL beats the cache":   {userData: pointer("a", "config_sha256: "+digest(router("a"))), state: kept, want: "url a"},
		"a pinned cache":            {userData: pointer("gone", "config_sha256: "+digest(router("cached"))), state: kept, want: "cache cached"},
		"a wrong digest, cached":    {userData: pointer("a", wrong), state: kept, want: "cache cached sha256_mismatch"},
		"a wrong digest":            {userData: pointer("a", wrong), want: "default kept sha256_mismatch"},
		"a malformed digest":        {userData: pointer("a", "config_sha256: abc"), vendorData: pointer("b", ""), want: "default kept user_data_invalid"},
		"no signature":              {userData: pointer("a", "config_public_key: RWQf6LRCGA9i53mlYecO4IzT51TGPpvWucNSCh1CBM0QTaLn73Y7GFO3"), want: "default kept signature_invalid"},
		"not found":                 {userData: pointer("gone", ""), imageDefault: router("image"), want: "default image fetch_failed"},
		"not a config":              {userData: pointer("junk", ""), want: "default kept config_invalid"},
		"not a bundle":              {userData: pointer("cut", ""), want: "default kept bundle_invalid"},
		"a bad image default":       {imageDefault: "kind: Pod", want: "default kept config_invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			m := &plan.Machine{State: c.state, Client: &fetch.Client{Patience: -1}}
			if c.imageDefault != "" {
				m.DefaultConfig = []byte(c.imageDefault)
			}
			id := identify(m, files{"user-data": "#cloud-config\nhostname: kept\n" + c.userData, "vendor-data": "#cloud-config\n" + c.vendorData}, c.disk, true)
			choice := m.Choose(t.Context(), id)
			got, result := plan.Status(id, choice), "ok"
			want := strings.Fields(c.want)
			summary := "hostname=kept provider=nocloud config=" + want[0]
			if len(want) > 2 {
				result, summary = "degraded", summary+" problems="+want[2]
			}
			config := strings.ReplaceAll(string(choice.Bundle.Config), `"`, "")
			if got.Summary() != "result="+result+" "+summary || !strings.Contains(config, "name: "+want[1]) || got.Config.SHA256 != digest(string(choice.Bundle.Config)) {
				t.Errorf("want %s, got:\n%s%s", c.want, got.Text(), config)
			}
		})
	}
}

func TestConfigDiskPrecedence(t *testing.T) {
	order := []string{
		"routerd/hosts/RT07.yaml", "routerd/hosts/rt07.yml", "routerd/hosts/bc:24:11:00:00:07.yaml", "routerd/hosts/BC2411000007.yaml",
		"router.yaml", "router.yml", "routerd/router.yaml", "routerd/router.yml",
	}
	secrets := []string{"routerd/hosts/rt07/secrets", "routerd/hosts/bc2411000007/secrets", "secrets", "routerd/secrets"}
	for first := range order {
		disk := files{"routerd/hosts/other.yaml": router("other"), "routerd/hosts/other/secrets/wg.key": "other"}
		for i, path := range order[first:] {
			disk[path] = router(fmt.Sprint("n", first+i))
		}
		for _, dir := range secrets[first/2:] {
			disk[dir+"/wg.key"] = dir
		}
		m := new(plan.Machine)
		b := m.Choose(t.Context(), identify(m, files{"meta-data": "local-hostname: rt07"}, disk, true)).Bundle
		if string(b.Config) != disk[order[first]] || len(b.Secrets) != 1 || string(b.Secrets[0].Data) != secrets[first/2] {
			t.Errorf("want %s with %s, got %s with %s", order[first], secrets[first/2], b.Config, b.Secrets)
		}
	}
}

func TestGeneratedConfigKeepsAStaticAddress(t *testing.T) {
	m := new(plan.Machine)
	network := "version: 1\nconfig:\n- {type: physical, name: eth0, mac_address: 'BC:24:11:00:00:07',\n" +
		"   subnets: [{type: static, address: 192.0.2.7/24, gateway: 192.0.2.1}]}\n"
	config := string(m.Choose(t.Context(), identify(m, files{"meta-data": "", "network-config": network}, nil, true)).Bundle.Config)
	if !strings.Contains(config, "192.0.2.7/24") || !strings.Contains(config, "192.0.2.1") || !strings.Contains(config, "ens3") || strings.Contains(config, "DHCPv4Client") {
		t.Errorf("got:\n%s", config)
	}
}
