package bootstrap

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/hostkey"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// applier makes the machine match Desired. It does nothing where that is so already, and decides nothing.
type applier struct {
	host      *Host
	disk      *stateDisk
	errands   *errands
	profiles  *network.Profiles
	publisher publisher
	images    *images
	hostKeys  hostkey.Set

	login   step[login]
	claim   step[claim]
	network step[networkState]
	keep    step[keepsake]
	// nextReserve is when to try again after the reserve could not be made.
	nextReserve time.Duration
	// remembered is what factsFile was last written for.
	remembered decide.Record
}

func newApplier(host *Host, disk *stateDisk, errands *errands) *applier {
	return &applier{
		host: host, disk: disk, errands: errands, publisher: publisher{host: host}, images: &images{host: host, errands: errands},
		profiles: network.Own(host.Root, host.Run, host.Limits.Networkd),
	}
}

// apply reports whether it has changed anything, and with that the facts.
func (a *applier) apply(ctx context.Context, f *decide.Facts, d decide.Desired) (changed bool) {
	f.Record = d.Record
	// A config is on the disk before anyone is told that it is proven, and nobody is left with an old "ok" during a change.
	if changed = a.keepConfigs(ctx, f, d); !changed {
		a.publisher.publish(f, d)
	}
	for _, step := range []func(context.Context, *decide.Facts, decide.Desired) bool{
		a.stopRouterd, a.keepReserve, a.installIdentity, a.claimDisk, a.keepConfigs, a.keepTime, a.handOver, a.prepare, a.startOperatorPart, a.images.apply,
	} {
		changed = step(ctx, f, d) || changed
	}
	if changed || !sameProgress(a.remembered, f.Record) {
		a.remember(f)
	}
	return changed
}

// remember leaves the facts for a rescue.
func (a *applier) remember(f *decide.Facts) {
	a.remembered = f.Record
	data, err := json.Marshal(f)
	if err == nil {
		err = a.host.write(factsFile, data, 0o600)
	}
	if err != nil {
		a.host.Log.Printf("cannot leave the facts for a rescue: %v", err)
	}
}

func sameProgress(a, b decide.Record) bool {
	passed := func(r decide.Record) bool { return r.Run != nil && r.Run.Passed }
	return a.Local == b.Local && a.Proven.Is(b.Proven) && passed(a) == passed(b)
}

// step remembers what was last put into effect.
type step[T any] struct {
	value *T
	// retry is when a step that failed is tried again, or 0.
	retry time.Duration
}

// ensure calls do unless value is in effect, and keeps its problems under a topic.
func (s *step[T]) ensure(f *decide.Facts, topic string, value T, do func(T) diag.List) bool {
	if s.value != nil && reflect.DeepEqual(*s.value, value) && (s.retry == 0 || f.Now < s.retry) {
		return false
	}
	problems := do(value)
	if s.value, s.retry = &value, 0; problems.HasErrors() && f.Limits.Tick > 0 {
		s.retry = f.Now + 3*f.Limits.Tick
	}
	f.Notes.Set(topic, problems...)
	return true
}
