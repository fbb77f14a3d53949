//go:build system

package boottest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/internal/code"
)

// ordinaryRouter asks for what the default image serves with no network.
const ordinaryRouter = `apiVersion: routerd.net/v1alpha1
kind: Router
metadata: {name: desk}
spec:
  resources:
    - apiVersion: net.routerd.net/v1alpha1
      kind: Interface
      metadata: {name: wan}
      spec: {ifname: ens18, managed: false}
    - apiVersion: net.routerd.net/v1alpha1
      kind: DHCPv4Client
      metadata: {name: wan}
      spec: {interface: wan}
    - apiVersion: net.routerd.net/v1alpha1
      kind: HealthCheck
      metadata: {name: gateway}
      spec: {targetSource: static, target: 192.0.2.1}
    - apiVersion: net.routerd.net/v1alpha1
      kind: VirtualAddress
      metadata: {name: service}
      spec: {family: ipv4, interface: wan, address: 192.0.2.9/32, gratuitousARP: true}
    - apiVersion: system.routerd.net/v1alpha1
      kind: NTPClient
      metadata: {name: time}
      spec: {managed: true, servers: [192.0.2.1]}
    - apiVersion: net.routerd.net/v1alpha1
      kind: BGPRouter
      metadata: {name: main}
      spec: {asn: 64512, routerID: 192.0.2.9}
`

// TestMistakesShowAtTheDesk boots nothing: it runs the built image's routerd on the host.
func TestMistakesShowAtTheDesk(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{
		"good/router.yaml": ordinaryRouter, "typo/router.yaml": strings.Replace(ordinaryRouter, "BGPRouter", "BGPRoutr", 1),
		"good.yaml": "nodes: [{hostname: a, config: good}]", "typo.yaml": "nodes: [{hostname: a, config: typo}]",
	})
	run := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program(t), append(args, "--image", image(t), "--cache-dir", filepath.Join(dir, "cache"))...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, args := range [][]string{{"validate", "--strict", "good", "good.yaml"}, {"fleet", "good.yaml", "-o", "out"}} {
		if out, err := run(args...); err != nil {
			t.Errorf("%s: %v\n%s", args, err, out)
		}
	}
	for _, args := range [][]string{{"validate", "typo"}, {"fleet", "typo.yaml", "-o", "out"}, {"explain", "--config-disk", "typo"}} {
		out, err := run(args...)
		if !strings.Contains(out, "BGPRoutr") || !strings.Contains(out, code.ConfigInvalid) || (err == nil) != (args[0] == "explain") {
			t.Errorf("%s: %v\n%s", args, err, out)
		}
	}
}
