package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

const followers = `base_url: https://config.example.net/r
defaults: {delivery: follow, ssh_key: ops.pub, config: router.yaml}
nodes:
  - {hostname: a, follow_interval: 5s}
  - {hostname: b, config: b.yaml}
`

func newKey(t *testing.T) *sign.Key {
	key, err := sign.Generate()
	must(t, err)
	return key
}

// newFollowers runs in parallel, as a run that gives out a version waits for the next second.
func newFollowers(t *testing.T, fleet string) (site, Options) {
	t.Parallel()
	return newSite(t, map[string]string{"fleet.yaml": fleet, "b.yaml": routerYAML}), Options{Key: newKey(t)}
}

func (s site) manifest() []fleetdir.Node {
	nodes, err := fleetdir.Read[fleetdir.Node](s.path("out"))
	must(s.t, err)
	return nodes
}

// order opens a node's published order as the node does, by what its seed says.
func (s site) order(hostname string, last *order.Verified) *order.Verified {
	s.t.Helper()
	pointer := s.inspect(hostname + "/cidata.iso").Config
	v, err := order.Follower{URL: pointer.FollowURL, PublicKey: pointer.PublicKey, Hostname: hostname}.Open([]byte(s.read("out/"+fleetdir.Published(hostname))), last)
	must(s.t, err)
	return v
}

// ordered returns the file that an order names.
func (s site) ordered(v *order.Verified) []byte {
	s.t.Helper()
	data := []byte(s.read("out/www/" + strings.TrimPrefix(v.Config.URL, "https://config.example.net/r/")))
	want(s.t, bundle.Digest(data), v.Config.SHA256)
	return data
}

func (s site) wantRefusal(opts Options, reason string) {
	s.t.Helper()
	before := s.tree()
	testenv.WantError(s.t, s.try("fleet.yaml", opts).Problems.Err(), reason)
	want(s.t, s.tree(), before)
}

func TestAChangeIsANewOrderAndNoNewSeed(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.write("fleet.yaml", opts)
	first, before := s.order("a", nil), s.tree()
	want(t, first.SSHAuthorizedKeys, []string{sshKey})
	want(t, s.manifest()[0].Following, fleetdir.Following{IntervalSeconds: 5, Order: &fleetdir.Order{Version: first.Version, ConfigSHA256: first.Config.SHA256}})
	want(t, s.write("fleet.yaml", opts), "unchanged a, unchanged b")
	want(t, s.tree(), before)

	s.put("router.yaml", routerYAML+"# new\n")
	want(t, s.write("fleet.yaml", opts), "changed a, unchanged b")
	second := s.order("a", first)
	b, err := bundle.Read(s.ordered(second))
	must(t, err)
	want(t, []string{string(b.Config), s.tree()["a/cidata.iso"]}, []string{routerYAML + "# new\n", before["a/cidata.iso"]})
	s.ordered(first) // A node that is behind still finds its config.

	s.put("router.yaml", routerYAML)
	must(t, os.RemoveAll(s.path("out")))
	s.write("fleet.yaml", opts)
	third := s.order("a", second)
	want(t, []bool{first.Version < second.Version, second.Version < third.Version, third.Config == first.Config}, []bool{true, true, true})
}

func TestVersionsRiseThoughTheClockWasAhead(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.write("fleet.yaml", opts)
	future := s.order("a", nil).Order
	future.Version += 1e6
	data, err := future.Encode(opts.Key)
	must(t, err)
	s.put("out/www/a/order", string(data))
	s.write("fleet.yaml", opts)
	want(t, s.order("a", nil).Version, future.Version+1)
}

func TestRemovingTheLastKeyRevokesIt(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.write("fleet.yaml", opts)
	s.put("fleet.yaml", strings.Replace(followers, "ssh_key: ops.pub, ", "", 1)+"  - {hostname: c}\n")
	s.write("fleet.yaml", opts)
	want(t, [][]string{s.order("a", nil).SSHAuthorizedKeys, s.order("c", nil).SSHAuthorizedKeys}, [][]string{{}, nil})
}

func TestWhereAFollowerReports(t *testing.T) {
	s, opts := newFollowers(t, followers+"  - {hostname: c, report_url: ''}\n  - {hostname: d, user_data: d.yaml}\n  - {hostname: e, delivery: url}\n")
	s.put("d.yaml", "#cloud-config\nrouterd: {report_url: 'https://own.example.net/'}\n")
	s.write("fleet.yaml", opts)
	for hostname, reports := range map[string]bool{"a": true, "c": false, "d": false, "e": false} {
		want(t, strings.Contains(s.read("out/"+hostname+"/user-data.yaml"), "https://config.example.net/r/report"), reports)
	}
}

func TestStageHoldsBackWhatChanged(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.write("fleet.yaml", opts)
	published := s.order("a", nil)
	s.put("router.yaml", routerYAML+"# new\n")
	opts.Stage = true
	want(t, s.write("fleet.yaml", opts), "changed a, unchanged b")
	staged, before := s.read("out/staged_orders/a"), s.tree()
	o, err := order.Parse([]byte(staged))
	must(t, err)
	must(t, fleetdir.Files{}.Check(s.path("out/www/a"), o))
	want(t, s.order("a", nil).Raw, published.Raw)
	want(t, []*fleetdir.Order{s.manifest()[0].Order, s.manifest()[0].Staged, s.manifest()[1].Staged}, []*fleetdir.Order{fleetdir.Describe(published.Order), fleetdir.Describe(o), nil})
	s.write("fleet.yaml", opts)
	want(t, s.tree(), before)

	// Taking the change back leaves nothing to roll out.
	s.put("router.yaml", routerYAML)
	s.write("fleet.yaml", opts)
	want(t, []any{s.tree()["staged_orders/a"], s.order("a", nil).Version}, []any{"", published.Version})

	// Without --stage, what was held back goes out.
	s.put("router.yaml", routerYAML+"# new\n")
	s.write("fleet.yaml", opts)
	staged = s.read("out/staged_orders/a")
	s.write("fleet.yaml", Options{Key: opts.Key})
	want(t, []string{s.tree()["staged_orders/a"], s.read("out/www/a/order")}, []string{"", staged})
}

func TestAFailedRunLeavesNoOrderWithoutItsFile(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.write("fleet.yaml", opts)
	first := s.order("a", nil)
	s.put("router.yaml", routerYAML+"# new\n")
	opts.DryRun = true
	obstacle := s.path("out/" + s.try("fleet.yaml", opts).Nodes[0].Files[0])
	must(t, os.Mkdir(obstacle, 0o755))
	_, err := Write(t.Context(), s.path("fleet.yaml"), []byte(followers), Options{Key: opts.Key, Output: s.path("out")})
	testenv.WantError(t, err, ".tar.zst: it is a directory")
	want(t, s.order("a", nil).Raw, first.Raw)
	must(t, os.Remove(obstacle))
	want(t, s.write("fleet.yaml", Options{Key: opts.Key}), "changed a, unchanged b")
}

func TestOneRunAtATime(t *testing.T) {
	s, opts := newFollowers(t, followers)
	opts.Output = s.path("out")
	must(t, os.Mkdir(opts.Output, 0o755))
	unlock, err := fleetdir.Lock(opts.Output)
	must(t, err)
	_, err = Write(t.Context(), s.path("fleet.yaml"), []byte(followers), opts)
	testenv.WantError(t, err, "another run of fleet or rollout is using it")
	want(t, len(s.tree()), 0)
	unlock()
	want(t, s.write("fleet.yaml", opts), "created a, created b")
}

func TestTwoRunsBothFindNoFolder(t *testing.T) {
	s, opts := newFollowers(t, followers)
	opts.Output = s.path("out")
	late := &run{Options: opts}
	defer late.close()
	must(t, late.open())
	s.write("fleet.yaml", opts)
	_, err := late.check(t.Context(), s.path("fleet.yaml"), []byte(followers))
	testenv.WantError(t, err, "another run of fleet or rollout")
	testenv.WantError(t, late.create(), "another run of fleet or rollout")
}

func TestASigningKeyIsHandedOver(t *testing.T) {
	s, first := newFollowers(t, followers)
	s.write("fleet.yaml", first)
	seed, old := s.tree()["a/cidata.iso"], s.order("a", nil)
	second, third := newKey(t), newKey(t)
	s.wantRefusal(Options{Key: second}, "signed by another key, "+first.Key.ID())

	s.write("fleet.yaml", Options{Key: second, OldKey: first.Key})
	want(t, s.write("fleet.yaml", Options{Key: second, OldKey: first.Key}), "unchanged a, unchanged b")
	want(t, s.write("fleet.yaml", Options{Key: second}), "unchanged a, unchanged b")
	published := "out/" + fleetdir.Published("a")
	s.put(published, strings.Replace(s.read(published), second.Public(), third.Public(), 1))
	want(t, s.write("fleet.yaml", Options{Key: second}), "changed a, unchanged b")
	must(t, os.RemoveAll(s.path("out")))
	s.write("fleet.yaml", Options{Key: third, OldKey: second})
	want(t, []string{fmt.Sprintf("%016X", order.KeyID(s.order("a", old).Raw)), s.tree()["a/cidata.iso"]}, []string{third.ID(), seed})

	for reason, opts := range map[string]Options{
		"cannot sign with the key " + first.Key.ID():   first,
		"cannot hand over from the key " + second.ID(): {Key: newKey(t), OldKey: second},
		"it has been retired":                          {Key: first.Key, OldKey: third},
		"needs another key":                            {Key: third, OldKey: third},
	} {
		opts.Output = s.path("out")
		_, err := Write(t.Context(), s.path("fleet.yaml"), []byte(followers), opts)
		testenv.WantError(t, err, reason)
	}
	handovers := s.read(handoversFile)
	must(t, os.Remove(s.path(handoversFile)))
	s.wantRefusal(Options{Key: third}, "key handovers that "+s.path(handoversFile)+" lacks")
	s.put(handoversFile, strings.Replace(handovers, second.Public(), third.Public(), 1))
	testenv.WantError(t, Check(s.path("fleet.yaml"), []byte(followers), Options{}).Err(), "it is damaged")
}

func TestALostSigningKeyIsReplacedWithTheSeeds(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.write("fleet.yaml", opts)
	key := newKey(t)
	s.put("new.pub", utf16LE(strings.ReplaceAll(string(key.PublicFile()), "\n", "\r\n")))
	s.put("fleet.yaml", strings.Replace(followers, "defaults: {", "defaults: {config_public_key: new.pub, ", 1))
	s.wantRefusal(opts, "config_public_key is neither the key of --sign-key")
	s.write("fleet.yaml", Options{Key: key})
	want(t, s.inspect("a/cidata.iso").Config.PublicKey, key.Public())
	s.order("a", nil)
}

func TestBadFollowers(t *testing.T) {
	s, opts := newFollowers(t, followers)
	s.wantRefusal(Options{}, "needs a key to sign the orders with")
	secret, err := opts.Key.SecretFile("")
	must(t, err)
	s.put("release.key", string(secret))
	digest := bundle.Digest(nil)
	for node, reason := range map[string]string{
		`config: ""`:                     "a follower needs a config",
		`follow_interval: soon`:          "follow_interval",
		`config_public_key: gone.pub`:    "gone.pub: no such file",
		`config_public_key: release.key`: "it is a secret key",
		`image: gone.iso`:                "no such file",
		`image: router.yaml`:             "not an image that routerd-iso built",
		`config: "", config_url: "https://example.net/c?token=` + marker + `", config_sha256: "` + digest + `"`: "which the order would publish",
	} {
		s.put("fleet.yaml", followers+"  - {hostname: c, "+node+"}\n")
		s.wantRefusal(opts, reason)
	}
	s.put("fleet.yaml", strings.Replace(followers, "base_url", "#", 1))
	s.wantRefusal(opts, "delivery: follow needs base_url")
	_, err = os.Stat(filepath.Join(s.dir, "out"))
	want(t, os.IsNotExist(err), true)
}
