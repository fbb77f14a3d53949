package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/order"
	"github.com/routerd-iso/routerd-iso/internal/rollout"
)

const (
	hostnames = "abcde"
	fleetFile = "base_url: https://example.net\ndefaults: {delivery: follow, config: router.yaml}\n" +
		"nodes: [{hostname: a}, {hostname: b}, {hostname: c}, {hostname: d}, {hostname: e}]"
)

// site is five followers with a staged change. Each reports its published order as ok, unless twist changes that.
type site struct {
	t        *testing.T
	dir, out string
	key      *sign.Key
	twist    func(*monitor.Node)
	// waves has, for each call of Publish, the nodes whose staged order was in www/.
	waves []string
}

// withSite runs a test on a clock that skips every wait.
func withSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		key, err := sign.Generate()
		testenv.Must(t, err)
		s := &site{t: t, dir: t.TempDir(), key: key, twist: func(*monitor.Node) {}}
		s.out = filepath.Join(s.dir, "out")
		s.change("first", false)
		s.change("second", true)
		test(t, s)
	})
}

func (s *site) change(name string, stage bool) *fleet.Result {
	testenv.WriteFiles(s.t, s.dir, map[string]string{"router.yaml": "{apiVersion: routerd.net/v1alpha1, kind: Router, metadata: {name: " + name + "}}"})
	result, err := fleet.Write(s.t.Context(), filepath.Join(s.dir, "fleet.yaml"), []byte(fleetFile), fleet.Options{Output: s.out, Key: s.key, Stage: stage})
	testenv.Must(s.t, errors.Join(err, result.Problems.Err()))
	return result
}

func (s *site) read(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(s.out, name))
	return data
}

func (s *site) reports(context.Context) (nodes []monitor.Node, err error) {
	for _, name := range strings.Split(hostnames, "") {
		o, err := order.Parse(s.read(fleetdir.Published(name)))
		testenv.Must(s.t, err)
		n := monitor.Node{Hostname: name, State: monitor.OK, Result: "ok", Finished: true, Running: monitor.Version{Order: o.Version, Config: o.Config.SHA256}}
		s.twist(&n)
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (s *site) onTrial() (names string) {
	for _, name := range strings.Split(hostnames, "") {
		if string(s.read(fleetdir.Staged(name))) == string(s.read(fleetdir.Published(name))) {
			names += name
		}
	}
	return names
}

// run returns the nodes that are not ok, each with its state and reason.
func (s *site) run(opts rollout.Options) (string, error) {
	opts.Dir, opts.Progress, opts.Poll, opts.Timeout, s.waves = s.out, io.Discard, time.Minute, 15*time.Minute, nil
	if opts.Reports == nil {
		opts.Reports = s.reports
	}
	if opts.Publish == nil {
		opts.Publish = func(context.Context) error { s.waves = append(s.waves, s.onTrial()); return nil }
	}
	nodes, err := rollout.Run(s.t.Context(), opts)
	var rest []string
	for _, n := range nodes {
		if n.State != rollout.OK {
			rest = append(rest, strings.TrimSpace(fmt.Sprint(n.Hostname, " ", n.State, " ", n.Reason)))
		}
	}
	return strings.Join(rest, ", "), err
}

func (s *site) wantWaves(opts rollout.Options, want string) {
	s.t.Helper()
	_, err := s.run(opts)
	if got := strings.Join(s.waves, " "); err != nil || got != want {
		s.t.Errorf("got the waves %q and %v, want %q", got, err, want)
	}
}

func degrade(n *monitor.Node, code string) {
	n.State, n.Result, n.Problems = monitor.Degraded, "degraded", diag.List{diag.Errorf(code, "why\x1b[2J")}
}

func TestWaves(t *testing.T) {
	for want, opts := range map[string]rollout.Options{
		"a abc abcde":   {Canary: 1, Batch: rollout.Batch{N: 25, Percent: true}},
		"ab abcde":      {Canary: 2, Batch: rollout.Batch{N: 100}},
		"abc abcde":     {Batch: rollout.Batch{N: 3}},
		"abcde":         {Canary: 9},
		"d bd abd abde": {Canary: 1, Batch: rollout.Batch{N: 1}, First: []string{"D", "b"}, Skip: []string{"c"}},
		"":              {DryRun: true},
	} {
		t.Run(want, func(t *testing.T) { withSite(t, func(_ *testing.T, s *site) { s.wantWaves(opts, want) }) })
	}
}

func TestAFinishedRolloutLeavesWhatFleetWouldWrite(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.wantWaves(rollout.Options{Canary: 5}, "abcde")
		s.wantWaves(rollout.Options{}, "")
		manifest := string(s.read(fleetdir.ManifestFile))
		for _, change := range s.change("second", true).Nodes {
			if change.Status != fleet.Unchanged || change.Staged || string(s.read(fleetdir.ManifestFile)) != manifest {
				t.Errorf("fleet then does this: %+v", change)
			}
		}
	})
}

func TestWhatStopsAtTheCanary(t *testing.T) {
	for reason, twist := range map[string]func(*monitor.Node){
		"it is degraded: why":                           func(n *monitor.Node) { degrade(n, code.RouterdFailed) },
		"it runs a local config":                        func(n *monitor.Node) { n.Running.Config, n.ConfigSource = "0", status.FromLocal },
		"it follows the order":                          func(n *monitor.Node) { n.Running.Order++ },
		"it is silent; its last report":                 func(n *monitor.Node) { n.State = monitor.Silent },
		"after 15m0s it has never reported":             func(n *monitor.Node) { *n = monitor.Node{Hostname: "a", State: monitor.Unseen} },
		"after 15m0s it has not taken the order: why":   func(n *monitor.Node) { n.Running.Order--; degrade(n, code.SignatureInvalid) },
		"after 15m0s its checks have not ended":         func(n *monitor.Node) { n.Finished = false },
		"after 15m0s it cannot download what the order": func(n *monitor.Node) { degrade(n, code.FetchFailed) },
	} {
		t.Run(reason, func(t *testing.T) {
			withSite(t, func(t *testing.T, s *site) {
				s.twist = twist
				got, err := s.run(rollout.Options{Canary: 1})
				testenv.WantError(t, err, "stopped at a")
				if !strings.HasPrefix(got, "a failed "+reason) || strings.Contains(got, "\x1b") || s.onTrial() != "a" {
					t.Errorf("got %q, with %q published", got, s.onTrial())
				}
			})
		})
	}
}

func TestALateFailureStopsItAndItGoesOn(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.twist = func(n *monitor.Node) {
			if n.Hostname == "a" && len(s.onTrial()) > 1 {
				degrade(n, code.RouterdFailed)
			}
		}
		opts := rollout.Options{Canary: 1, Batch: rollout.Batch{N: 2}}
		for range 2 {
			s.change("second", true)
			if _, err := s.run(opts); fmt.Sprint(err) != "stopped at a" || s.onTrial() != "abc" {
				t.Fatalf("got %v, with %q published", err, s.onTrial())
			}
		}
		s.twist = func(*monitor.Node) {}
		s.wantWaves(opts, "abc abcd abcde")
	})
}

func TestAMendedChangeStartsAtTheCanary(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.twist = func(n *monitor.Node) { degrade(n, code.RouterdFailed) }
		_, err := s.run(rollout.Options{Canary: 1})
		testenv.WantError(t, err, "stopped at a")
		s.change("mended", true)
		// The old report stands for a while, silent at first, and the server is restarted.
		old, _ := s.reports(t.Context())
		s.twist = func(*monitor.Node) {}
		calls := 0
		s.wantWaves(rollout.Options{Canary: 1, Batch: rollout.Batch{N: 4}, Reports: func(ctx context.Context) ([]monitor.Node, error) {
			if calls++; calls < 6 {
				old[0].State = map[bool]monitor.State{true: monitor.Silent, false: monitor.Degraded}[calls < 4]
				return old, nil
			} else if calls == 6 {
				return nil, errors.New("down")
			}
			return s.reports(ctx)
		}}, "a abcde")
	})
}

func TestAFailedPublishIsTriedAgain(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		got, err := s.run(rollout.Options{Canary: 1, Publish: func(context.Context) error {
			_, err := fleetdir.Lock(s.out)
			return err
		}})
		testenv.WantError(t, err, "another run of fleet or rollout")
		if !strings.HasPrefix(got, "a published, b staged") {
			t.Errorf("got %q", got)
		}
		s.wantWaves(rollout.Options{Batch: rollout.Batch{N: 4}}, "a abcde")
	})
}

func TestADamagedFolderPublishesNothing(t *testing.T) {
	bundle := func(s *site) string {
		o, _ := order.Parse(s.read("staged_orders/e"))
		return "www/e/" + o.Config.URL
	}
	put := func(s *site, name string, data []byte) {
		testenv.WriteFiles(s.t, s.out, map[string]string{name: string(data)})
	}
	for reason, damage := range map[string]func(*site){
		"tar.zst: no such file":         func(s *site) { os.Remove(filepath.Join(s.out, bundle(s))) },
		"it has another digest":         func(s *site) { put(s, bundle(s), nil) },
		"it is cut short":               func(s *site) { put(s, "staged_orders/e", s.read("staged_orders/e")[:50]) },
		"it is for another node":        func(s *site) { put(s, "staged_orders/e", s.read("staged_orders/d")) },
		"staged_orders/e: no such file": func(s *site) { os.Remove(filepath.Join(s.out, "staged_orders/e")) },
		"the manifest does not list it": func(s *site) {
			manifest := s.read(fleetdir.ManifestFile)
			s.change("third", true)
			put(s, fleetdir.ManifestFile, manifest)
		},
		"older than the published one": func(s *site) {
			staged := s.read("staged_orders/e")
			s.change("third", false)
			put(s, "staged_orders/e", staged)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			withSite(t, func(t *testing.T, s *site) {
				damage(s)
				before := string(s.read("www/a/order"))
				_, err := s.run(rollout.Options{Canary: 1})
				testenv.WantError(t, err, reason, "run 'routerd-iso fleet --stage' again")
				if string(s.read("www/a/order")) != before {
					t.Error("the canary's order was published")
				}
			})
		})
	}
}
