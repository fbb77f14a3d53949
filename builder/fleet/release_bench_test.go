//go:build linux

package fleet

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// siteRouter is a config of the size that a branch office has.
func siteRouter(name string, subnet int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata:\n  name: %s\nspec:\n  resources:\n", name)
	const head = "    - apiVersion: net.routerd.net/v1alpha1\n      kind: %s\n      metadata:\n        name: %s\n      spec:\n"
	for i := range 6 {
		link := fmt.Sprint("lan", i)
		fmt.Fprintf(&text, head+"        ifname: ens%d\n        adminUp: true\n        managed: true\n", "Interface", link, 18+i)
		fmt.Fprintf(&text, head+"        interface: %[2]s\n        address: 10.%d.%d.%d/29\n", "IPv4StaticAddress", link, subnet/250, subnet%250, 8*i+1)
	}
	return text.String()
}

// withConfigs gives each node a config and a secret of its own, and returns the fleet file.
func (s site) withConfigs(nodes int) string {
	text := strings.Replace(largeFleet(nodes), "defaults:", "base_url: https://config.example.net\ndefaults:", 1)
	lines := strings.SplitAfter(text, "\n")
	for i := range nodes {
		name := fmt.Sprint("rt", i)
		s.put("configs/"+name+"/router.yaml", siteRouter(name, i))
		s.put("configs/"+name+"/secrets/wg", name)
		lines[3+i] = strings.Replace(lines[3+i], "}", ", config: configs/"+name+"}", 1)
	}
	return strings.Join(lines, "")
}

// BenchmarkAgainstTheRelease gives the processor time of a first run on 10,000 nodes with
// configs, secrets and signing, and of a rerun after one has changed. It needs git's history.
func BenchmarkAgainstTheRelease(b *testing.B) {
	s := newSite(b, nil)
	s.put("fleet.yaml", s.withConfigs(10_000))
	s.measure("sh", "-ec", `mkdir old; git -C "$0" archive 6a5c416 | tar -xC old
		go build -C old -o "$PWD/release" ./cmd/routerd-iso; go build -C "$0" -o "$PWD/now" ./cmd/routerd-iso; ./now keygen -o key`, testenv.Path(b))
	seconds := func(program, out string) float64 {
		cmd := exec.Command(program, "fleet", "fleet.yaml", "--sign-key", "key.key", "--allow-secrets", "-o", out)
		cmd.Dir, cmd.Env = s.dir, append(cmd.Environ(), "XDG_CACHE_HOME="+s.path("cache"))
		must(b, cmd.Run())
		return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	for b.Loop() {
		old, now := b.TempDir(), b.TempDir()
		for round, name := range []string{"first", "rerun"} {
			s.put("configs/rt0/secrets/wg", fmt.Sprint(round))
			before, after := seconds("./release", old), seconds("./now", now)
			b.ReportMetric(after, "cpu-s/"+name)
			b.ReportMetric(before/after, "x-faster/"+name)
		}
	}
}
