//go:build system && slow

package boottest

import (
	"testing"
)

// TestOlderReleaseSuitsRouterd covers systemd before 256 and iptables before 1.8.10.
func TestOlderReleaseSuitsRouterd(t *testing.T) {
	t.Parallel()
	distro, _ := target()
	iso := buildImage(t, "older.iso", "--suite", map[string]string{"debian": "bookworm", "ubuntu": "jammy"}[distro])
	t.Run("default", func(t *testing.T) { checkDefaultConfig(t, iso) })
	if realRouterd() {
		t.Run("features", func(t *testing.T) { checkOrdinaryFeatures(t, iso) })
	}
}

// TestExtras also adds IPsec to a running node, which must start strongSwan.
func TestExtras(t *testing.T) {
	if !realRouterd() {
		t.Skip("the stand-in routes nothing")
	}
	t.Parallel()
	config := readFile(t, "testdata/host/extras.yaml")
	g := bootWithPeer(t, buildImage(t, "extras.iso", "--feature", "bfd", "--feature", "dpi", "--feature", "python"), config)
	checkFirstPass(g)
	g.want(openPorts+" | grep -Ex '26..|500' || true; ss -Hlnt | grep ':26.. ' || true", "")
	g.want("python3 -m py_compile /usr/local/libexec/routerd/plugins/provider-private-ip-inventory", "")

	g.sh("systemd-run --unit peer " + inPeer + "sh /peer.sh bfd")
	g.eventually(`routerctl get BFD/peer -o json | jq -e '.items[0].status.phase == "Up"'`)

	g.apply(config + `    - apiVersion: net.routerd.net/v1alpha1
      kind: IPsecConnection
      metadata: {name: added}
      spec: {localAddress: 192.0.2.1, remoteAddress: 192.0.2.2, preSharedKey: k, leftSubnet: 10.1.0.0/24, rightSubnet: 10.2.0.0/24}
`)
	g.eventually("swanctl --list-conns | grep ^added:")
	g.want("cat /run/apt-was-run; systemctl --failed --no-legend", "")
}
