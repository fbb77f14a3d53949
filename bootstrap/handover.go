package bootstrap

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// applyLock is also held by the unit that loads routerd's IPsec connections.
const applyLock = "/run/routerd/apply.lock"

type networkState struct {
	profiles []netconfig.Profile
	dns      []netip.Addr
	domains  []string
}

func (a *applier) setNetwork(ctx context.Context, f *decide.Facts, d decide.Desired) bool {
	return a.network.ensure(f, "network", networkState{d.Profiles, d.DNS, d.Domains}, func(n networkState) diag.List {
		return append(failure("set up the bootstrap network", a.profiles.Set(ctx, n.profiles...)),
			failure("set the name servers", a.profiles.SetDNS(ctx, n.dns, n.domains))...)
	})
}

// stopRouterd comes before all else, as the state disk may be about to change hands.
func (a *applier) stopRouterd(ctx context.Context, f *decide.Facts, d decide.Desired) bool {
	if run := d.Record.Run; d.Change == nil || run != nil && run.Routerd || f.Done.Handover.Config == nil {
		return false
	}
	f.Notes.Set("stop", failure("stop routerd", a.stop(ctx, d.Change))...)
	a.dropFirewall(ctx, d.Change)
	f.Done.Handover.Config = nil
	return true
}

// stop also clears systemd's count of restarts, which is not to be held against the next config.
func (a *applier) stop(ctx context.Context, c *decide.Change) error {
	err := a.host.Run(ctx, "systemctl", "stop", routerdUnit)
	_ = a.host.Run(ctx, "systemctl", "reset-failed", routerdUnit)
	for _, link := range c.Flush {
		_ = a.host.Run(ctx, "ip", "-4", "address", "flush", "dev", link) // The link may never have been there.
	}
	return err
}

func (a *applier) dropFirewall(ctx context.Context, c *decide.Change) {
	if c.DropFirewall {
		_ = a.host.Run(ctx, "nft", "delete", "table", "inet", "routerd_filter") // routerd may never have got that far.
		_ = os.Remove(a.host.path("/run/routerd/firewall.nft"))
	}
}

// handOver puts a new Run into effect: the config's files, then the network, and only then routerd.
func (a *applier) handOver(ctx context.Context, f *decide.Facts, d decide.Desired) bool {
	run := d.Record.Run
	if run == nil || run.Serial == f.Done.Handover.Serial {
		return a.setNetwork(ctx, f, d)
	}
	done, start := &f.Done.Handover, a.host.now()
	defer a.lockApplies(ctx)()
	err := a.install(f, run.Config)
	if err == nil && run.Routerd {
		err = a.giveToRouterd(ctx, f, d)
	} else {
		a.setNetwork(ctx, f, d)
	}
	if done.Serial, done.At, done.Err = run.Serial, a.host.now(), ""; err != nil {
		done.Err = err.Error()
	}
	f.Done.Time("handover", done.At-start)
	return true
}

// install puts a config and its secrets in place. If that fails, the one before stays.
func (a *applier) install(f *decide.Facts, c *decide.Config) (err error) {
	if c != nil {
		err = state.Install(a.host.path(configDir), c.Bundle)
		a.host.Log.Printf("installing the config from %s, sha256 %s", c.Origin.Source, c.Origin.SHA256)
	}
	f.Notes.Set("install", failure("install the config", err)...)
	return err
}

func (a *applier) giveToRouterd(ctx context.Context, f *decide.Facts, d decide.Desired) error {
	config, change, running := d.Record.Run.Config, d.Change, f.Done.Handover.Config != nil
	f.Done.Handover.Config = config
	defer a.dropFirewall(ctx, change)
	if !change.Restart {
		a.setNetwork(ctx, f, d)
		a.solicit(change.Solicit)
		err := a.host.routerd().Apply(ctx, config.Bundle.Config)
		if err == nil {
			// routerd has written the file again in its own way.
			return state.Install(a.host.path(configDir), config.Bundle)
		}
		a.host.Log.Printf("restarting routerd, as its apply call failed: %v", err)
	}
	var err error
	if running {
		err = a.stop(ctx, change)
	}
	a.setNetwork(ctx, f, d)
	a.solicit(change.Solicit)
	a.dropBGPUnit(config)
	return errors.Join(err, a.host.write(handedOverFile, nil, 0o644), a.host.Run(ctx, "systemctl", "start", routerdUnit))
}

// dropBGPUnit removes a unit from routerd's archive that systemd has not yet read. routerd would do the same
// where there is no BGP, and then reload systemd before it sets its first address. It writes the unit when it needs it.
func (a *applier) dropBGPUnit(c *decide.Config) {
	isBGP := func(r routerspec.Declared) bool { return strings.HasPrefix(r.ID, "BGPRouter/") }
	if !a.host.has(handedOverFile) && !slices.ContainsFunc(c.Spec.Resources, isBGP) {
		_ = os.Remove(a.host.path(bgpUnitFile))
	}
}

// solicit hands router advertisements back to the kernel, which asks for one only when IPv6
// comes up on a link. routerd allows them, but would leave the link waiting for the next.
func (a *applier) solicit(links []string) {
	for _, link := range links {
		for _, setting := range [][2]string{{"accept_ra", "2"}, {"disable_ipv6", "1"}, {"disable_ipv6", "0"}} {
			// A link that routerd makes is not there yet, and will ask by itself.
			_ = os.WriteFile(a.host.path(filepath.Join("/proc/sys/net/ipv6/conf", filepath.Base(link), setting[0])), []byte(setting[1]), 0o644)
		}
	}
}

// lockApplies goes on without the lock after a while, as no change may hang on another.
func (a *applier) lockApplies(ctx context.Context) (unlock func()) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	lock := flock.New(a.host.path(applyLock))
	_, _ = lock.TryLockContext(ctx, 100*time.Millisecond)
	return func() { _ = lock.Unlock() }
}
