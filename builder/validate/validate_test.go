package validate

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

func gzipped(data []byte) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.String()
}

func TestKindsAreToldByContent(t *testing.T) {
	for text, want := range map[string]Kind{
		"#cloud-config\nname: a\n":                        UserData,
		"packages: [a]\n":                                 UserData,
		"hostname: [\n":                                   UserData,
		gzipped([]byte("#!/bin/sh\n")):                    UserData,
		"\x28\xb5\x2f\xfd":                                Bundle,
		"packages: {add: [a]}\n":                          Image,
		"version: 1\n":                                    Image,
		"distor: debian\n":                                Image,
		"suite: [\n":                                      Image,
		"\xff\xfen\x00o\x00d\x00e\x00s\x00:\x00":          Fleet,
		`{"nodes": []}`:                                   Fleet,
		"Routers\n\nhostname,vmid\na,100\n":               Fleet,
		"# \xff\nkind: Router\n":                          Router,
		"version: 1\nconfig: []\n":                        NetworkConfig,
		`{"format": 1, "spec_sha256": "a", "suite": "b"}`: Lock,
		`{"format": 1, "inputs": {}, "suite": "b"}`:       Manifest,
		`{"kind": "routerd-fleet"}`:                       Manifest,
		"instance-id: a\n":                                MetaData,
		string(spec.Starter):                              Image,
		string(fleet.Starter):                             Fleet,
	} {
		if got := recognise("file", []byte(text)); got != want {
			t.Errorf("%.60q is taken for %s, want %s", text, got, want)
		}
	}
	if got := recognise("site/Image.yaml", []byte("# all defaults\n")); got != Image {
		t.Errorf("an empty image.yaml is taken for %s", got)
	}
}

func TestRealRouterConfigs(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.OutsideData(t, "router-configs"), "*.yaml"))
	for _, path := range paths {
		if r := File(path, nil, Options{Strict: true}); !r.Valid || r.Kind != Router {
			t.Errorf("%s is a %s with %v", path, r.Kind, r.Problems)
		}
	}
	if len(paths) == 0 {
		t.Error("no configs")
	}
}

func TestSourceLinesHideSecrets(t *testing.T) {
	const header = "#cloud-config\nhostname: a\n"
	keyFile := filepath.Join(t.TempDir(), "id")
	if err := os.WriteFile(keyFile, []byte("-----BEGIN X PRIVATE"+" KEY-----MARKER\nMARKER\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		header + "password: *MARKER\n",
		header + "pasword: MARKER\n",
		header + "users: [default, {name: -a, plain_text_passwd: MARKER}]\n",
		header + "chpasswd:\n  list:\n    - MARKER\n",
		header + "write_files:\n- path: /a\n  content: |\n      a\n    MARKER: [\n",
		header + "write_files:\n- {path: /a, encoding: b64, content: MARKER!}\n",
		header + "routerd: {config_url: 'https://a.example/?sig=MARKER'}\n",
		header + "runcmd:\n- curl https://a:MARKER@example.net/\n",
		header + "routerd: {config_url: 'https://a:MARKER/b@example.net/'}\n",
		header + "runcmd:\n- curl -u a:MARKER https://example.net: b\n",
		header + "password: !MARKER\n",
		header + "a: |\n  -----BEGIN X-----\nMARKER\n",
		header + "ssh_authorized_keys: [" + strings.Repeat("MARKER", 8) + "]\n",
		"hostname,password_hash\na_b,MARKER\n",
		"Routers\n#,hostname,password_hash\n1,a_b,MARKER\n",
		"a,MARKER\nhostname,password_hash\nb,\n",
		header + "runcmd:\n" + strings.Repeat("- date\n", 300) + "# note\n- up --key: MARKER\n",
		header + "bootcmd: [{login: MARKER}]\n",
		header + "runcmd:\n- |\n  date\nlogin MARKER\nusers: []\n",
		header + "DB_PASS: MARKER\n",
		header + "a: mysql -pMARKER\n",
		header + "a: up --authkey=MARKER\n",
		"nodes: [{hostname: a, ssh_key: " + keyFile + "}]\n",
		"mirror: ftp://a:MARKER@example.net/\n",
	} {
		var out strings.Builder
		if err := Data("file", []byte(text), Options{}).Print(&out); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(out.String(), "MARKER") || !strings.Contains(out.String(), mask) {
			t.Errorf("%s\ngives\n%s", text, &out)
		}
	}
}

func TestLinesAfterASecretAreShown(t *testing.T) {
	for _, text := range []string{
		"#cloud-config\nruncmd:\n- date\nhostname: rt_07\n",
		"nodes:\n- {hostname: a, password_hash: ''}\n- {hostname: rt_07}\n",
		"Routers\nhostname,vmid\nrt_07,100\n",
	} {
		var out strings.Builder
		testenv.Must(t, Data("file", []byte(text), Options{}).Print(&out))
		if !strings.Contains(out.String(), "rt_07") {
			t.Errorf("%s\ngives\n%s", text, &out)
		}
	}
}

func TestAnEmptyFileEarnsAWarning(t *testing.T) {
	if r := Data("file", nil, Options{}); !r.Valid || !r.Problems.Has("file_empty") {
		t.Errorf("valid: %t, %v", r.Valid, r.Problems)
	}
}

func TestALongLineIsCutAroundTheProblem(t *testing.T) {
	var out strings.Builder
	text := "#cloud-config\nhostname: a\npackages: [" + strings.Repeat("a, ", 200) + "-b, " + strings.Repeat("c, ", 200) + "\u202e]"
	if err := Data("file", []byte(text), Options{}).Print(&out); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	if len(lines[1]) > 120 || strings.Index(lines[1], "-b") != strings.Index(lines[2], "^") || strings.Contains(out.String(), "\u202e") {
		t.Error(&out)
	}
}
