package bootstrap

import (
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

type follower struct {
	*rig
	key *sign.Key
}

func newSigningKey(t *testing.T) *sign.Key {
	key, err := sign.Generate()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// newFollower has booted on order 10, which names the config "good".
func newFollower(t *testing.T) follower {
	t.Parallel()
	f := follower{newRig(t, ""), newSigningKey(t)}
	f.seed = files{"user-data": named + withKey + "routerd: {follow_url: " + f.url + "/order, config_public_key: " + f.key.Public() + "}\n"}
	f.order(order.Order{Version: 10}, "good")
	f.reboot()
	f.want("good", "good", "")
	return f
}

// order publishes an order and its config, and returns the order's file.
func (f follower) order(o order.Order, name string) []byte {
	if o.Config = (order.Object{URL: "bundle", SHA256: bundle.Digest(f.publish(name))}); o.Node == "" {
		o.Node = "rt07"
	}
	data, err := o.Encode(f.key)
	if err != nil {
		f.t.Fatal(err)
	}
	f.offer("/order", data)
	return data
}

func (f follower) wantVersion(version int64) {
	f.t.Helper()
	if got := f.status().OrderVersion; got != version {
		f.t.Errorf("the order's version is %d, want %d", got, version)
	}
}

func TestOrdersAreTrials(t *testing.T) {
	f := newFollower(t)
	f.order(order.Order{Version: 11}, "next")
	f.pass(90 * time.Second)
	f.want("next", "next", "")
	f.wantVersion(11)

	f.order(order.Order{Version: 12}, ails)
	f.pass(2 * longEnough)
	f.want("next", "next", "config_rolled_back")
	if f.wantVersion(12); f.tries(ails) != 1 {
		t.Errorf("it was tried %d times", f.tries(ails))
	}
	f.order(order.Order{Version: 13}, "next")
	f.pass(90 * time.Second)
	f.want("next", "next", "")
}

func TestRevokedKeyStaysRevokedWithTheServerDown(t *testing.T) {
	f := newFollower(t)
	for i, keys := range [][]string{{publicKey(2)}, {}} {
		f.setServerDown(false)
		f.order(order.Order{Version: int64(11 + i), SSHAuthorizedKeys: keys}, "good")
		f.pass(90 * time.Second)
		before := f.read("/root/.ssh/authorized_keys")
		f.setServerDown(true)
		f.powerOn()
		// At no moment of the boot does the seed's key open the node.
		for f.turn(longEnough) {
			if got := f.read("/root/.ssh/authorized_keys"); got != before || strings.TrimSpace(got) != strings.Join(keys, "") {
				t.Fatalf("the keys were %q, and are %q", before, got)
			}
		}
		f.want("good", "good", "fetch_failed")
		f.wantVersion(int64(11 + i))
	}
}

func TestBadOrdersChangeNothing(t *testing.T) {
	f := newFollower(t)
	evil := order.Order{Version: 20, SSHAuthorizedKeys: []string{publicKey(9)}}
	for _, c := range []struct {
		code, reason string
		publish      func()
	}{
		{"signature_invalid", "key", func() { follower{f.rig, newSigningKey(t)}.order(evil, "evil") }},
		{"order_stale", "older", func() { f.order(order.Order{Version: 9}, "evil") }},
		{"order_invalid", "rt08", func() { f.order(order.Order{Version: 20, Node: "rt08"}, "evil") }},
		{"order_invalid", "cut", func() { data := f.order(evil, "evil"); f.offer("/order", data[:len(data)-120]) }},
		{"order_invalid", "larger than", func() { f.offer("/order", make([]byte, order.MaxSize+1)) }},
	} {
		c.publish()
		for _, trigger := range []func(){func() { f.pass(90 * time.Second) }, f.reboot} {
			trigger()
			f.want("good", "good", c.code)
			f.wantReason(c.reason)
			if f.wantVersion(10); f.read("/root/.ssh/authorized_keys") != publicKey(1)+"\n" {
				t.Errorf("after %s the keys have changed", c.code)
			}
		}
	}
}
