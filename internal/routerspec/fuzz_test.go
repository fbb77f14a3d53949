package routerspec_test

import (
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

func FuzzRouterConfig(f *testing.F) {
	f.Add([]byte(`apiVersion: routerd.net/v1alpha1
kind: Router
metadata: {name: a}
spec:
  resources:
  - {kind: Interface, metadata: {name: wan}, spec: &s {ifname: ens3, managed: true, when: {a: b}}}
  - {kind: DHCPv4Client, metadata: {name: l}, spec: {<<: *s, interface: wan, enabled: no}}
  - {kind: WireGuardInterface, metadata: {name: wg}, spec: {privateKeyFile: /usr/local/etc/routerd/secrets/k}}
`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := routerspec.Read("f", data)
		s.Summary(nil, func(string) []byte { return nil })
		s.Dark()
		for _, p := range append(routerconfig.Check("f", data), s.MissingSecrets(nil, func(string) bool { return false })...) {
			if p.Code == "" || p.File != "f" {
				t.Errorf("got %#v", p)
			}
		}
		if s.Digest() != routerspec.Read("g", data).Digest() {
			t.Error("one config has two digests")
		}
	})
}
