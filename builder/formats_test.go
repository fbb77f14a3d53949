package builder

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/spec"
)

// The sample has every key that the first release knew.
func TestSpecFormat1StillOpens(t *testing.T) {
	read := func(name ...string) string {
		data, err := os.ReadFile(testenv.Path(t, name...))
		testenv.Must(t, err)
		return string(data)
	}
	t.Chdir(testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"image.yaml":    read("testdata/formats/spec-1.yaml"),
		"router.yaml":   read("testdata/formats/fleet-1/configs/edge.yaml"),
		"archive.asc":   read("builder/distro/ubuntu-archive-2018.asc"),
		"release.pub":   "RWSvWwLMKR4jrrbx/Cx6mO6vbxDMfAcM+wa6zrMZ4Udq0EmvYeG3KxzQ\n",
		"site/etc/motd": "hello\n",
	}))
	got, err := spec.Load("image.yaml", func(*spec.Spec) {})
	testenv.Must(t, err)

	want := spec.Default()
	want.Name, want.Release, want.Distro, want.Suite, want.Arch = "edge", "v1.0", "debian", "trixie", "amd64"
	want.Mirror, want.SecurityMirror = "https://mirror.example.net/debian", "https://mirror.example.net/debian-security"
	want.FallbackMirrors, want.NodeMirror = []string{"https://snapshots.example.net/{time}"}, "https://apt.example.net/debian"
	want.Keyring, want.Engine, want.Kernel = "archive.asc", "debootstrap", "linux-image-cloud-amd64"
	want.Packages = spec.Packages{Add: []string{"htop"}, Remove: []string{"tcpdump"}, Only: &[]string{"nftables", "tcpdump"}}
	want.Keep = []string{"docs", "graphics", "hwdb", "locales", "media", "sensors", "sound"}
	want.Payload = "https://releases.example.net/routerd-linux-amd64.tar.gz"
	want.PayloadSHA256 = "01ba4719c80b6fe911b091a7c05124b64eeece964e09c058ef8f9805daca546b"
	want.Overlay, want.DefaultConfig = []string{"site"}, "router.yaml"
	want.LoginUser, want.Console, want.KernelArgs = "ops", "locked", []string{"mitigations=auto"}
	want.TrustedKeys, want.RequireSignature = []string{"release.pub"}, true
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(spec.Spec{})); diff != "" {
		t.Error(diff)
	}
}
