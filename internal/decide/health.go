package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// Health is the outcome of one round of checks.
type Health struct {
	// Serial is that of the Run that was checked, and At when the round began.
	Serial int
	At     time.Duration
	// Exiting says that routerd does not stay up, and LastWords is what it said.
	Exiting   bool
	LastWords string
	// Report is nil if routerd did not answer. Heard says that it is one that does.
	Report *Report
	Heard  bool
	// Starting says that it has yet to answer in this Run, and is using the processor.
	Starting bool
	// Drifted says that routerd has been given another config by someone else.
	Drifted bool
	// WayBack says why the config's server does not answer, if it was tried and does not.
	WayBack string
	// Failed are the operator's checks that failed.
	Failed []FailedCheck
}

// FailedCheck is an item of routerd.health_checks that failed.
type FailedCheck struct{ Name, Reason string }

// Report is what routerd's status socket says.
type Report struct {
	Phase  string
	Issues []Issue
}

// Issue is a resource, or with the kind Controller a controller, that is not simply fine.
type Issue struct{ Kind, Name, Phase, Reason, Message string }

// Controller is the Kind of an Issue that is about one of routerd's controllers.
const Controller = "controller"

func (i Issue) id() string { return i.Kind + "/" + i.Name }

func (i Issue) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", i.id(), strings.TrimSpace(i.Phase+" "+i.Reason), i.Message), ": ")
}

// issues leaves out the rows of resources that the config does not have: routerd keeps
// those of earlier configs until it restarts, and an error in one that it derives also shows in a controller.
func (r *Report) issues(spec routerspec.Summary) []Issue {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Issues), func(i Issue) bool {
		return i.Kind != Controller && !slices.ContainsFunc(spec.Resources, func(d routerspec.Declared) bool { return d.ID == i.id() && !d.Off })
	})
}

// isError tells a fault from a wait for a peer or a lease.
func (i Issue) isError(spec routerspec.Summary) bool {
	switch {
	case strings.HasSuffix(i.Kind, "Sync"), i.Kind == Controller && strings.HasSuffix(i.Name, "-sync"):
		return false // It fails for as long as the other router is down.
	case i.Reason == "InterfaceNotFound":
		// A link that routerd makes itself, such as that of PPPoE, comes with its peer.
		return slices.ContainsFunc(spec.Resources, func(d routerspec.Declared) bool { return d.ID == i.id() && slices.Contains(spec.Links, d.IfName) })
	}
	return slices.Contains([]string{"Error", "Failed", "Blocked", "Invalid", "Unsupported", "RequiresAdoption", "Unhealthy"}, i.Phase) ||
		slices.Contains([]string{"IfNameMissing", "AdminUpFailed", "HostPolicyApplyFailed"}, i.Reason)
}

// Fault is a check that fails.
type Fault struct {
	// Key is the same for the same fault under another config.
	Key     string
	Problem diag.Problem
	Since   time.Duration
	// Sure says that it has lasted too long to be a passing one.
	Sure bool
}

// The keys of the faults that leave a node of no use, and that no config is forgiven.
const (
	keyExiting   = "routerd"
	keyNoAddress = "address"
)

func (f Fault) fatal() bool { return f.Key == keyExiting || f.Key == keyNoAddress }

// faults returns what the last round of checks found wrong with a run.
func (f *Facts) faults(run *Run) (faults []Fault) {
	add := func(key string, problem diag.Problem) { faults = append(faults, Fault{Key: key, Problem: problem}) }
	health := f.Health
	if reason := f.Done.Handover.Err; run.Routerd && (reason != "" || health.Exiting) {
		reason = cmp.Or(reason, strings.TrimSuffix("it keeps exiting: "+health.LastWords, ": "))
		add(keyExiting, diag.Errorf(code.RouterdFailed, "routerd does not run: %s", reason).WithHint("see journalctl -u routerd"))
		return faults
	}
	if run.Routerd && health.Report == nil && health.Heard {
		add("silent", diag.Errorf(code.RouterdUnhealthy, "routerd does not answer on its status socket").WithHint("see journalctl -u routerd"))
	}
	if run.Routerd {
		for _, issue := range health.Report.issues(run.Config.Spec) {
			if issue.isError(run.Config.Spec) {
				add(issue.id(), diag.Errorf(code.RouterdUnhealthy, "routerd says that %s", issue).WithHint("see routerctl get status"))
			}
		}
	}
	if run.wantsAddress(f) && len(f.Addresses) == 0 {
		add(keyNoAddress, diag.Errorf(code.Unreachable, "no link has an address").WithHint("check the cable, the DHCP server and the config's link names"))
	}
	if health.WayBack != "" {
		add("way back", diag.Errorf(code.Unreachable, "the server that the config came from no longer answers: %s", health.WayBack))
	}
	for _, check := range health.Failed {
		add(check.Name, diag.Errorf(code.HealthCheckFailed, "%s fails: %s", check.Name, check.Reason))
	}
	return faults
}

func (r *Run) wantsAddress(f *Facts) bool {
	return f.Image.HasRouterd && r.Config != nil && r.Config.Spec.WantsAddress
}

// underway reports whether routerd has done its first pass, which is when it opens
// its socket, and has had time to get a lease if the node has no IPv4 address.
func (f *Facts) underway(run *Run) bool {
	if !run.Routerd {
		return true
	}
	leasing := false
	for _, use := range run.Config.Spec.Uses {
		leasing = leasing || use.DHCPv4Client
	}
	hasIPv4 := slices.ContainsFunc(f.Addresses, func(a status.Address) bool { return !strings.Contains(a.Address, ":") })
	return run.Answered != 0 && (!leasing || hasIPv4 || f.Health.At-run.Answered >= f.Limits.Address)
}
