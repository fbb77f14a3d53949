package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

func (d *Desired) status(f *Facts) {
	s, run := plan.Status(d.Identity, plan.Choice{}), d.Record.Run
	if run != nil && run.Config != nil {
		s.Config = run.Config.Origin
		s.Config.Proven = run.Config.Is(d.Record.Proven) || run.Passed && run.Routerd && run.Config.isDefault()
		s.Routerd = f.routerd(run)
	}
	s.Routerd.Version, s.Image = f.RouterdVersion, status.Image{Release: f.Image.Release, ID: f.ImageID}
	if s.Image.Slot = string(f.Slots.Running); s.Image.Slot != "" {
		s.Image.SHA256 = *d.Env.Digest(f.Slots.Running)
	}
	s.HostKeys, s.HostKey, s.Addresses = f.Done.HostKeys, f.Done.HostKey, f.Addresses
	s.Retrying, s.UptimeS, s.TimingsMS = f.retrying(), int64(f.Now/time.Second), maps.Clone(f.Done.Timings)
	if f.Offer != nil {
		s.OrderVersion = f.Offer.Order
	}
	scriptsDone, overdue := d.scripts(f)
	imageProblems := d.imageProblems(f)
	s.Problems = distinct(d.verdictProblems(f), imageProblems, f.Notes.all(), d.identityProblems(f), d.configProblems(f), overdue)
	s.Result = s.Judge()

	if d.answered(f) && run != nil && run.Settled && run.Epoch == d.Record.Epoch && scriptsDone && !f.Slots.onTrial() {
		d.Verdict = fmt.Sprint(s.Summary(), s.Config.SHA256, s.Config.Proven, s.OrderVersion, imageProblems)
	} else if s.Result = status.Pending; s.Problems.HasErrors() {
		s.Result = status.Degraded
	}
	// The first verdict also says whether report_url could be told.
	s.Finished = d.Verdict != "" && (f.Done.Reported != "" || f.Identity.Config.Routerd.ReportURL == "")
	d.Status = s
}

// answered reports whether every source has had its say.
func (d *Desired) answered(f *Facts) bool {
	return !f.Seed.Awaited && d.Prepare == nil && f.Offer != nil && !f.Offer.Unpolled && !d.Ask.Fallback
}

// scripts reports whether the verdict need wait no longer for the operator's part.
func (d *Desired) scripts(f *Facts) (done bool, problems diag.List) {
	config, scripted := &f.Identity.Config, f.Done.Scripted
	if scripted == nil || *scripted != *f.Done.Prepared {
		return false, nil
	}
	patience := f.Limits.Scripts
	if len(config.Packages) > 0 || config.PackageUpdate {
		patience += f.Limits.Packages
	}
	if operator := f.Done.Operator; !operator.Busy || !d.due(f, operator.Since+patience) {
		return !operator.Busy && !d.Packages, nil
	}
	return true, diag.List{diag.Warningf(code.ScriptsRunning, "packages or scripts are still running after %v", patience)}
}

func (f *Facts) routerd(run *Run) (r status.Routerd) {
	report := f.Health.Report
	if !run.Routerd || f.Health.Serial != run.Serial || report == nil {
		return r
	}
	r.Phase, r.Healthy = report.Phase, !run.has(keyExiting)
	for _, issue := range report.issues(run.Config.Spec) {
		r.Issues, r.Healthy = append(r.Issues, issue.String()), r.Healthy && !issue.isError(run.Config.Spec)
	}
	return r
}

// verdictProblems says why the node is not running what it was asked to, and what is wrong with what it runs.
func (d *Desired) verdictProblems(f *Facts) (problems diag.List) {
	r, run := &d.Record, d.Record.Run
	for _, failure := range r.Failures {
		if c := failure.Config; c.isLocal() || c.Is(r.offered(f)) || c.isDefault() && c.Is(run.Config) {
			problems = append(problems, failure.problems(run)...)
		}
	}
	if run == nil {
		return problems
	}
	for _, fault := range run.Faults {
		if fault.Sure {
			problems = append(problems, fault.Problem)
		}
	}
	checked := run.Routerd && run.Settled && f.Health.Serial == run.Serial
	if checked && !f.Health.Heard && !run.has(keyExiting) {
		problems = append(problems, diag.Warningf(code.RouterdSilent, "routerd has not opened its status socket, so its resources cannot be checked"))
	}
	if checked && f.Health.Drifted {
		problems = append(problems, diag.Warningf(code.ConfigDrift, "routerd's config has been changed on this node, and the next boot undoes that").
			WithHint("keep it with: routerd-bootstrap apply /usr/local/etc/routerd/router.yaml; or undo it with: routerd-bootstrap refresh --force"))
	}
	if local := r.Local; local != nil && local.ConfirmBy != 0 {
		problems = append(problems, diag.Warningf(code.ConfigUnconfirmed, "this config is undone at an uptime of %v", local.ConfirmBy.Round(time.Second)).
			WithHint("keep it with: routerd-bootstrap confirm"))
	}
	return problems
}

// problems gives the reasons in one problem, since none of them is true of the node any more.
func (f Failure) problems(now *Run) diag.List {
	var reasons []string
	for _, fault := range f.Faults {
		if reason := fault.Problem.Message; fault.Key == "" {
			reasons = append(reasons, reason)
		} else {
			reasons = append(reasons, reason+" ("+fault.Problem.Code+")")
		}
	}
	to := "the proven config"
	if now == nil || !now.Routerd {
		to = "the bootstrap network"
	} else if now.Config.isDefault() {
		to = "the default config"
	}
	origin, hint := f.Config.Origin, "mend the config, or try it again with: routerd-bootstrap refresh --force"
	if f.Config.isLocal() {
		hint = "apply a mended config, or clear this with: routerd-bootstrap refresh"
	}
	return append(diag.List{diag.Errorf(code.ConfigRolledBack, "went back to %s from the %s config %.12s: %s", to, origin.Source, origin.SHA256, strings.Join(reasons, "; ")).
		WithHint("%s", hint)}, f.Config.Missing...)
}

func (d *Desired) identityProblems(f *Facts) diag.List {
	id := d.Identity
	problems := id.Config.CheckLogin(cmp.Or(f.Image.LoginUser, "root"))
	if f.HasStateDisk && len(d.Keep.AuthorizedKeys) == 0 && id.HasKeys() {
		problems = append(problems, diag.Warningf(code.KeysNotKept, "the state disk keeps only the login user's keys, so without its seed this node will have none").
			WithHint("add one under the top-level ssh_authorized_keys, for a login user that is not disabled"))
	}
	if d.Autologin && id.Habits.LockConsole {
		problems = append(problems, diag.Warningf(code.ConsoleOpen, "the console logs root in although it was to be locked, because no key or password opens this node").
			WithHint("mend or attach the seed"))
	}
	if done := f.Done.Prepared; done != nil && !done.Empty && done.Digest != f.Seed.Digest {
		problems = append(problems, diag.Warningf(code.UserDataLate, "the seed came after another document had been applied, so its users, files and commands wait for the next boot"))
	}
	return append(problems, id.Problems...)
}

func (d *Desired) configProblems(f *Facts) (problems diag.List) {
	run := d.Record.Run
	if f.Offer != nil {
		problems = slices.Concat(f.Offer.Problems, f.Offer.OrderProblems)
	}
	if run == nil {
		return problems
	}
	if f.Fallback != nil && (run.Config == nil || run.Config.isDefault() || run.Config.Is(f.Fallback.Config)) {
		problems = append(problems, f.Fallback.Problems...)
	}
	switch {
	case !f.Image.HasRouterd:
		return append(problems, diag.Problem{Code: code.RouterdAbsent, Severity: diag.Info, Message: "this image has no routerd, so the bootstrap network stays"})
	case !run.Routerd || run.Config.Generated:
		return problems
	}
	kept, found := d.keptLinks(f, run.Config)
	problems = slices.Concat(problems, found, run.Config.Missing)
	for _, link := range slices.Sorted(maps.Keys(run.Config.Dark)) {
		if !slices.Contains(kept, link) {
			problems = append(problems, run.Config.Dark[link])
		}
	}
	return problems
}

func (n Notes) all() (problems diag.List) {
	for _, note := range n {
		problems = append(problems, note.Problems...)
	}
	return problems
}

func distinct(lists ...diag.List) (problems diag.List) {
	for _, problem := range slices.Concat(lists...) {
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	return problems
}
