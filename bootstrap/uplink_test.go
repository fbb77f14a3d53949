package bootstrap

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

// The server is on loopback, so the link that has 127.0.0.1 leads to it.
func TestUplinkOfABootThatFetchesNothing(t *testing.T) {
	t.Parallel()
	disk, both, lanOnly := t.TempDir(), addresses("127.0.0.1", "ens3", "192.0.2.7", "ens4"), addresses("192.0.2.7", "ens4")
	seed := files{"user-data": named + "routerd: {keep_uplink_dhcp: true, config_url: " + serveConfig(t) + ", config_sha256: " + bundle.Digest([]byte(routerYAML)) + "}\n"}
	boot := func(addresses func() map[netip.Addr]string, limit time.Duration, source string, warnings ...string) *machine {
		t.Helper()
		m := withState(t, disk, seed)
		m.addNIC("ens4", "52:54:00:00:00:02")
		m.Addresses, m.Limits.Address = addresses, limit
		wantVerdict(t, m.boot(), "result=ok hostname=rt07 provider=nocloud config="+source, warnings...)
		if kept := m.read("/etc/systemd/network/80-routerd-keep-ens3.network"); warnings == nil && !strings.Contains(kept, firstMAC) {
			t.Errorf("the uplink's profile is %q", kept)
		}
		return m
	}
	boot(both, time.Minute, "url")
	boot(lanOnly, 0, "cache")

	forget := func() {
		if err := os.Remove(filepath.Join(disk, "uplink-mac")); err != nil {
			t.Fatal(err)
		}
	}
	forget()
	var looks atomic.Int32
	boot(func() map[netip.Addr]string {
		if looks.Add(1) < 4 {
			return lanOnly()
		}
		return both()
	}, time.Minute, "cache")
	forget()
	if m := boot(lanOnly, 0, "cache", "uplink_unknown"); !slices.Equal(m.profiles(), []string{"80-routerd-keep-ens3.network", "80-routerd-keep-ens4.network"}) {
		t.Errorf("profiles %v", m.profiles())
	}
}
