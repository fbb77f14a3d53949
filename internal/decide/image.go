package decide

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/window"
)

// defaultProof is how long an image has to boot, before the time of its checks.
const defaultProof = 15 * time.Minute

// Slots is what a node knows of the disk that it is installed on.
type Slots struct {
	// Running is empty on a node that is not installed.
	Running bootenv.Slot
	Env     bootenv.Env
	// Writing says that an image is on its way into the idle slot.
	Writing bool `json:"-"`
	// Failed is the digest of the order's image if that could not be written, and Problem says
	// why. Again is when to try once more, or 0.
	Failed  string
	Problem diag.Problem
	Again   time.Duration
	// Forgiven is the boot order at the last refresh with force.
	Forgiven bootenv.Env
	// Reboot says that the operator has asked for one.
	Reboot bool
}

func (s Slots) onTrial() bool {
	return s.Running != s.Env.Default && s.Env.Tried == s.Running && s.Env.Next == ""
}

// orderedImage returns the digest that the node's order names, or "".
func (f *Facts) orderedImage() string {
	if o := f.Record.Order; o != nil && o.Image != nil {
		return o.Image.SHA256
	}
	return ""
}

// CanUpgrade says why the idle slot cannot be written now.
func (f *Facts) CanUpgrade() error {
	switch {
	case f.Slots.Running == "":
		return errors.New("this node is not installed on a disk, so it cannot change its own image; swap the ISO, or see routerd-bootstrap install")
	case f.Record.Run == nil:
		return errBooting
	case f.Slots.Writing:
		return errors.New("an upgrade is under way")
	case f.Slots.onTrial():
		return errors.New("this image is still on trial; wait for it with: routerd-bootstrap status --wait")
	}
	return nil
}

// TryIdleSlot returns the change that gives the idle slot one boot, which must be proven
// within a time. If that is 0, it is as long as any boot could need.
func (f *Facts) TryIdleSlot(within time.Duration) func(*bootenv.Env) {
	within = cmp.Or(within, defaultProof+cmp.Or(f.Identity.Config.ConfirmTimeout, f.Limits.Confirm))
	running, seen, excused := f.Slots.Running, f.orderedImage(), ""
	for _, fault := range f.troubles(f.Record.Run) {
		if !fault.fatal() && len(excused) < 60 {
			excused += fault.tag()
		}
	}
	return func(env *bootenv.Env) {
		env.Default, env.Next, env.Tried, env.Why = running, running.Other(), running.Other(), ""
		env.Seconds, env.Excused, env.Seen = int(within/time.Second), excused, seen
	}
}

// troubles are the faults of a run, and what else an image could be to blame for.
func (f *Facts) troubles(run *Run) []Fault {
	all := slices.Clone(run.Faults)
	if f.Seed.Missing {
		all = append(all, Fault{Key: "seed", Problem: diag.Problem{Message: "it cannot read its seed"}})
	}
	return all
}

// tag stands for a fault in the few bytes that the boot order has.
func (f Fault) tag() string { return fmt.Sprintf("%04x,", crc32.ChecksumIEEE([]byte(f.Key))&0xffff) }

// RollbackImage returns the change that leads back to the image before, and whether that takes a reboot.
func (f *Facts) RollbackImage() (change func(*bootenv.Env), reboot bool, err error) {
	s, idle := f.Slots, f.Slots.Running.Other()
	if s.onTrial() {
		return func(env *bootenv.Env) { env.Why = "that was asked for on the node" }, true, nil
	}
	switch err := f.CanUpgrade(); {
	case err != nil:
		return nil, false, err
	case s.Env.Next != "":
		return func(env *bootenv.Env) { env.Next, env.Tried = "", "" }, false, nil
	case *s.Env.Digest(idle) == "":
		return nil, false, errors.New("there is no earlier image to go back to")
	case s.Env.Tried == idle:
		return nil, false, errors.New("the other slot holds the image that this node has gone back from")
	}
	return f.TryIdleSlot(0), true, nil
}

// image decides which slot boots next, and when.
func (d *Desired) image(f *Facts) {
	s := f.Slots
	if d.Env, d.Reboot = s.Env, s.Reboot; s.Running == "" || s.Writing {
		return
	}
	if s.Running != s.Env.Default && s.Env.Next == "" {
		d.judgeImage(f)
		return
	}
	wanted := f.orderedImage()
	if f.Record.Order != nil && wanted != s.Env.Seen || s.Env == s.Forgiven && s.Env.Next == "" {
		// What was staged, or failed, for an earlier order is of no concern any more.
		d.Env.Next, d.Env.Tried, d.Env.Why, d.Env.Seen = "", "", "", ""
	}
	if wanted == "" || !d.atRest() {
		return
	}
	switch {
	case d.Env.Next != "":
		d.Reboot = d.Reboot || *d.Env.Digest(d.Env.Next) == wanted && d.mayReboot(f)
	case d.lacksImage(f):
		d.Ask.Image = d.Env == s.Env && (s.Failed != wanted || s.Again != 0 && d.due(f, s.Again))
	}
}

// atRest reports whether no change of config is under way.
func (d *Desired) atRest() bool {
	run := d.Record.Run
	return run != nil && run.Settled && d.Record.Local == nil && run.Epoch == d.Record.Epoch && d.Change == nil
}

// lacksImage reports whether the order names an image that the node has yet to try.
func (d *Desired) lacksImage(f *Facts) bool {
	wanted := f.orderedImage()
	return wanted != "" && wanted != d.Env.Seen && wanted != *d.Env.Digest(f.Slots.Running)
}

func (d *Desired) mayReboot(f *Facts) bool {
	config := &f.Identity.Config
	return config.RebootWindow == "" || window.Holds(config.RebootWindow, f.Clock)
}

// judgeImage makes the running slot the default once the router works on it, or else gives it up.
func (d *Desired) judgeImage(f *Facts) {
	s, run := f.Slots, d.Record.Run
	if run == nil || !run.Settled || d.Change != nil || !d.answered(f) {
		return
	}
	timeUp := f.Now-f.Done.Handover.At-run.Paused >= cmp.Or(f.Identity.Config.ConfirmTimeout, f.Limits.Confirm)
	why, steady := d.imageFault(f), run.Checked >= max(run.Answered, f.Done.Handover.At)+f.Limits.Steady
	switch {
	case !s.onTrial():
		// There is nothing better to go back to.
		if steady && !slices.ContainsFunc(run.Faults, Fault.fatal) {
			d.Env.Default, d.Env.Tried, d.Env.Seen = s.Running, s.Env.Default, f.orderedImage()
			d.Env.Why = cmp.Or(s.Env.Why, "GRUB could not load it, or was told to pass it over")
		}
	case why == "" && steady:
		d.Env.Default, d.Env.Tried, d.Env.Why = s.Running, "", ""
	case why != "" && (timeUp || run.has(keyExiting)):
		d.Env.Why, d.Reboot = cmp.Or(s.Env.Why, why), true
	}
}

// imageFault says what works worse than on the image before, or returns "".
func (d *Desired) imageFault(f *Facts) string {
	s, run := f.Slots, d.Record.Run
	for _, fault := range f.troubles(run) {
		if !strings.Contains(s.Env.Excused, fault.tag()) || fault.fatal() {
			return fault.Problem.Message
		}
	}
	switch {
	case f.Notes.all().Has(code.MediumDamaged):
		return "its slot is damaged"
	case f.Notes.all().Has(code.BootstrapDied):
		return "its routerd-bootstrap died"
	case !f.HasStateDisk:
		return "it cannot use the state disk"
	case !run.Routerd && (f.Image.HasRouterd || d.Record.Proven != nil):
		return "routerd does not run"
	case d.Record.Proven != nil && run.Config.isDefault():
		return "its routerd does not accept the proven config"
	case f.Offer.Down && f.Follows() && *s.Env.Digest(s.Running) == s.Env.Seen:
		return "the server that it came from no longer answers"
	}
	return ""
}

func (d *Desired) imageProblems(f *Facts) (problems diag.List) {
	s, env, wanted := f.Slots, d.Env, f.orderedImage()
	pending := func(format string, args ...any) {
		problems = append(problems, diag.Warningf(code.ImagePending, format, args...))
	}
	if s.Running == "" {
		if wanted != "" && f.Record.Order.Image.Release != f.Image.Release {
			problems = append(problems, diag.Warningf(code.ImageNotInstalled, "the order names another image, and a node that is not installed on a disk cannot upgrade itself").
				WithHint("swap its ISO, or run routerd-bootstrap install"))
		}
		return problems
	}
	const hint = "upgrade to a mended image, or forget this with: routerd-bootstrap refresh --force"
	switch idle := s.Running.Other(); {
	case s.Writing:
		pending("an image is being written to slot %s", idle)
	case s.onTrial():
		pending("this image is on trial")
	case env.Next != "" && *env.Digest(idle) == wanted && !d.mayReboot(f):
		pending("the image in slot %s waits for the reboot_window", idle)
	case env.Next != "":
		pending("the next boot tries the image in slot %s", idle)
	case d.lacksImage(f) && s.Failed == wanted:
		problems = append(problems, s.Problem)
	case d.lacksImage(f):
		pending("the order's image is yet to be fetched")
	case env.Tried == idle:
		problems = append(problems, diag.Errorf(code.ImageRolledBack, "went back from the image %.12s in slot %s: %s", *env.Digest(idle), idle,
			cmp.Or(env.Why, "it crashed, hung or lost power before it was proven")).WithHint(hint))
	case wanted != "" && wanted != *env.Digest(s.Running):
		problems = append(problems, diag.Warningf(code.ImageRolledBack, "another image than the order's was chosen on this node").
			WithHint("follow the order again with: routerd-bootstrap refresh --force"))
	}
	return problems
}
