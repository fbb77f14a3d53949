package bootstrap

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/control"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// longEnough is past any trial, and the one that may follow it.
const longEnough = 5 * time.Minute

// config asks for a lease, and bears its name in a resource and in its secret.
// With "typo" in the name, its link is not there.
func config(name string) *bundle.Bundle {
	link := "ens3"
	if strings.Contains(name, "typo") {
		link = "ens21"
	}
	const resource = "  - {apiVersion: net.routerd.net/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n"
	text := "apiVersion: routerd.net/v1alpha1\nkind: Router\nmetadata: {name: test}\nspec:\n  resources:\n" +
		fmt.Sprintf(resource, "Interface", "wan", "ifname: "+link+", managed: true") +
		fmt.Sprintf(resource, "DHCPv4Client", "lease", "interface: wan") +
		fmt.Sprintf(resource, "IPv4Route", name, "type: blackhole, destination: 203.0.113.0/24")
	return &bundle.Bundle{Config: []byte(text), Secrets: []bundle.Secret{{Name: "key", Data: []byte(name)}}}
}

// tester is what both testing.T and rapid.T can do.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a node with a state disk and a server. The test turns its loop by hand, on a clock that jumps, so
// the node has its real limits and days take no time. Every turn checks that a second apply changes nothing.
type rig struct {
	*machine
	fail tester
	disk string
	url  string
	seed files

	node    *node
	desired decide.Desired
	clock   atomic.Int64

	mu     sync.Mutex
	served map[string][]byte
	down   bool
}

// newRig has a seed whose config_url is /bundle. more continues its routerd key.
func newRig(t *testing.T, more string) *rig {
	t.Helper()
	r := &rig{machine: &machine{t: t}, fail: t, disk: t.TempDir(), served: map[string][]byte{}}
	r.url = serve(t, func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if data := r.served[request.URL.Path]; r.down || data == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			_, _ = w.Write(data)
		}
	})
	r.seed = files{"user-data": named + withKey + "routerd:\n  config_url: " + r.url + "/bundle\n" + more}
	t.Cleanup(r.powerOff)
	return r
}

// provenRig has booted on the config "good".
func provenRig(t *testing.T, more string) *rig {
	t.Helper()
	t.Parallel()
	r := newRig(t, more)
	r.publish("good")
	r.reboot()
	r.want("good", "good", "")
	return r
}

func (r *rig) offer(path string, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.served[path] = data
}

func (r *rig) setServerDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

func (r *rig) publish(name string) []byte {
	data, err := config(name).Encode(bundle.TarZstd)
	if err != nil {
		r.fail.Fatalf("%v", err)
	}
	r.offer("/bundle", data)
	return data
}

func (r *rig) powerOff() {
	if r.node != nil {
		r.node.close()
	}
}

// powerOn cuts the power first. The outside world's faults stay.
func (r *rig) powerOn() {
	r.powerOff()
	before := r.sim
	r.machine = anotherMachine(r.t)
	if before != nil {
		r.sim.noLease, r.sim.broken = before.noLease, before.broken
	}
	r.attachState("vdc", r.disk)
	if r.seed != nil {
		r.embed(r.seed)
	}
	r.clock.Store(int64(time.Second))
	r.Host.clock, r.Addresses, r.Limits = func() time.Duration { return time.Duration(r.clock.Load()) }, r.sim.addresses, nodeLimits()
	r.Limits.Poll = 5 * time.Second
	// These pass on the real clock.
	r.Limits.Settle, r.Limits.Address, r.Limits.Fetch = blockdev.Limits{}, time.Millisecond, -1
	var err error
	if r.node, err = newNode(r.t.Context(), r.Host); err != nil {
		r.fail.Fatalf("%v", err)
	}
	r.node.desk.opened = true
	r.node.observer.boot(r.t.Context(), &r.node.facts)
}

func (r *rig) reboot() {
	r.powerOn()
	r.pass(longEnough)
}

// turn goes round once, and reports whether anything is left to do by the time until.
func (r *rig) turn(until time.Duration) bool {
	n, ctx := r.node, r.t.Context()
	n.observer.observe(&n.facts)
	r.desired = decide.Decide(n.facts)
	if n.applier.apply(ctx, &n.facts, r.desired) {
		if done := r.history(); n.applier.apply(ctx, &n.facts, r.desired) {
			r.fail.Fatalf("a second apply changed something: %q", r.history()[len(done):])
		}
		return true
	}
	if n.watch(r.desired); len(n.errands.running) > 0 {
		for len(n.errands.running) > 0 {
			n.errands.await(&n.facts, 0)
		}
		return true
	}
	wake := r.desired.Wake
	if wake == 0 {
		r.fail.Fatalf("the node has stopped looking at itself:\n%s", r.desired.Status.Text())
	}
	r.clock.Store(int64(min(wake, until)))
	return wake <= until
}

func (r *rig) pass(d time.Duration) {
	until := r.now() + d
	for turns := 0; r.turn(until); turns++ {
		if turns > 1000+10*int(d/time.Second) {
			r.fail.Fatalf("the loop spins:\n%s", r.desired.Status.Text())
		}
	}
}

func (r *rig) request(request control.Request) error {
	_, err := r.node.desk.take(r.t.Context(), r.node.observer, &r.node.facts, request)
	return err
}

// do makes a request that must be taken, and lets some time pass.
func (r *rig) do(request control.Request, wait time.Duration) {
	r.fail.Helper()
	if err := r.request(request); err != nil {
		r.fail.Fatalf("%s: %v", request.Verb, err)
	}
	r.pass(wait)
}

var (
	refresh      = control.Request{Verb: control.Refresh}
	refreshForce = control.Request{Verb: control.Refresh, Force: true}
)

func applying(name string, confirmWithin time.Duration) control.Request {
	return control.Request{Verb: control.Apply, Bundle: *config(name), ConfirmWithin: confirmWithin}
}

// nameIn returns the name of the config in a folder, or "" if it is the generated one or there is none.
func (r *rig) nameIn(dir string) string {
	r.fail.Helper()
	text, _ := os.ReadFile(filepath.Join(dir, bundle.ConfigName))
	name, _ := os.ReadFile(filepath.Join(dir, "secrets", "key"))
	if named := strings.Contains(string(text), "IPv4Route"); named != (name != nil) || named && string(config(string(name)).Config) != string(text) {
		r.fail.Fatalf("%s has the secret %q beside:\n%s", dir, name, text)
	}
	return string(name)
}

func (r *rig) installed() string { return r.nameIn(r.path(configDir)) }

func (r *rig) proven() string { return r.nameIn(filepath.Join(r.disk, "validated-config")) }

func (r *rig) status() status.Status {
	s, _ := status.Read(r.path(status.Path))
	return s
}

// want checks which configs run and are on the state disk, and the codes in the finished status.
func (r *rig) want(running, proven, problems string) {
	r.fail.Helper()
	if s := r.status(); !s.Finished || r.installed() != running || r.proven() != proven || codes(s) != problems {
		r.fail.Fatalf("want %q running, %q proven and the problems %q; got %q, %q and:\n%s\nThe log:\n%s",
			running, proven, problems, r.installed(), r.proven(), s.Text(), &r.log)
	}
}

func (r *rig) wantReason(reason string) {
	r.fail.Helper()
	if s := r.status(); !strings.Contains(s.Text(), reason) {
		r.fail.Fatalf("want %q in:\n%s", reason, s.Text())
	}
}

// tries counts how often routerd was given a config in this boot.
func (r *rig) tries(name string) (n int) {
	for _, given := range r.sim.given {
		if given == string(config(name).Config) {
			n++
		}
	}
	return n
}
