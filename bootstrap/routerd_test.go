package bootstrap

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// A config with one of these words misbehaves under simRouterd.
const (
	crashes     = "crashes"
	cutsWayBack = "cuts-way-back"
	ails        = "ails"
	hangs       = "hangs"
)

// simRouterd is routerd and the network around it.
type simRouterd struct {
	machine *machine

	mu      sync.Mutex
	running string
	// missing are its Interface resources whose link the machine lacks.
	missing []routerspec.Declared
	// given are the configs that it has had, in order.
	given []string
	// The outside world's faults, and routerd's own.
	noLease, crashing, mute bool
	// broken names a controller that fails whatever the config.
	broken string
}

func (s *simRouterd) take(config string, byStart bool) {
	if !byStart {
		s.machine.record("apply")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running = config; config != "" {
		s.given = append(s.given, config)
	}
	s.missing = slices.DeleteFunc(routerspec.Read("", []byte(config)).Summary(nil, nil).Resources, func(r routerspec.Declared) bool {
		return r.IfName == "" || s.machine.has("/sys/class/net/"+r.IfName)
	})
}

func (s *simRouterd) down() bool {
	return s.running == "" || s.crashing || strings.Contains(s.running, crashes)
}

func (s *simRouterd) failing(context.Context, string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.down()
}

func (s *simRouterd) Apply(ctx context.Context, config []byte) error {
	if s.failing(ctx, "") {
		return errors.New("connection refused")
	}
	s.take(string(config), false)
	return nil
}

func (s *simRouterd) Look(context.Context) (*decide.Report, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down() || s.mute || strings.Contains(s.running, hangs) {
		return nil, "", errors.New("connection refused")
	}
	report := &decide.Report{Phase: "Healthy"}
	add := func(issue decide.Issue) { report.Phase, report.Issues = "Degraded", append(report.Issues, issue) }
	for _, link := range s.missing {
		add(decide.Issue{Kind: "Interface", Name: strings.TrimPrefix(link.ID, "Interface/"), Phase: "Down", Reason: "InterfaceNotFound"})
	}
	if strings.Contains(s.running, ails) {
		add(decide.Issue{Kind: decide.Controller, Name: "firewall", Phase: "Error", Message: "nft failed"})
	}
	if s.broken != "" {
		add(decide.Issue{Kind: decide.Controller, Name: s.broken, Phase: "Error"})
	}
	return report, s.running, nil
}

// addresses are those that networkd or the running config would have.
func (s *simRouterd) addresses() map[netip.Addr]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if byNetworkd := slices.Contains(s.machine.profiles(), "80-dhcp.network"); s.noLease || !byNetworkd && (s.down() || len(s.missing) > 0) {
		return nil
	}
	return addresses("192.0.2.7", "ens3")()
}

func (s *simRouterd) dial(context.Context, string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.Contains(s.running, cutsWayBack) {
		return errors.New("no route to host")
	}
	return nil
}
