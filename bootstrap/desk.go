package bootstrap

import (
	"context"
	"errors"
	"fmt"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/control"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/upgrade"
)

// desk takes the operator's requests, and answers each with the next verdict.
type desk struct {
	host    *Host
	errands *errands
	applier *applier
	opened  bool
	waiting []waiter
}

type waiter struct {
	// config is the one that the request is about, or nil.
	config *decide.Config
	reply  chan<- control.Reply
}

func (k *desk) serve(o *observer, f *decide.Facts, d decide.Desired) {
	if !k.opened && k.host.Limits.Watch > 0 {
		k.opened = true
		k.errands.start("desk", k.listen(o, o.sources(f).Validator))
	}
	if !d.Status.Finished {
		return
	}
	for _, w := range k.waiting {
		run := d.Record.Run
		took := w.config == nil && d.Status.Result == status.OK || w.config != nil && run.Passed && run.Config.Is(w.config)
		w.reply <- control.Reply{Status: d.Status, Took: took}
	}
	k.waiting = nil
}

func (k *desk) listen(o *observer, validator routerconfig.Validator) errand {
	return func(ctx context.Context, tell func(news)) news {
		err := control.Serve(ctx, k.host.Root, func(request control.Request) control.Reply {
			if request.Verb == control.Apply {
				if err := errors.Join(request.Bundle.Check(), validator.Validate(ctx, &request.Bundle)); err != nil {
					return control.Reply{Refusal: err.Error()}
				}
			}
			reply := make(chan control.Reply, 1)
			tell(func(f *decide.Facts) {
				k.host.Log.Printf("the operator asks for %s", request.Verb)
				if k.answerAtOnce(f, request, reply) {
					return
				}
				if config, err := k.take(ctx, o, f, request); err != nil {
					reply <- control.Reply{Refusal: err.Error()}
				} else {
					k.waiting = append(k.waiting, waiter{config, reply})
				}
			})
			select {
			case r := <-reply:
				return r
			case <-ctx.Done():
				return control.Reply{Refusal: "routerd-bootstrap is stopping"}
			}
		})
		return func(f *decide.Facts) { f.Notes.Set("desk", failure("listen for requests", err)...) }
	}
}

// answerAtOnce deals with the requests that are about disks and images, which wait for no verdict.
func (k *desk) answerAtOnce(f *decide.Facts, request control.Request, reply chan<- control.Reply) bool {
	images := k.applier.images
	answer := func(f *decide.Facts, staged upgrade.Result, err error) {
		if err != nil {
			reply <- control.Reply{Refusal: err.Error()}
			return
		}
		f.Slots.Reboot = f.Slots.Reboot || request.Reboot
		reply <- control.Reply{Status: decide.Decide(*f).Status, Took: true, Staged: staged}
	}
	switch {
	case request.Verb == control.Carry:
		answer(f, upgrade.Result{}, k.applier.carry(f, request.Dir))
	case request.Verb == control.Rollback && request.OfImage:
		change, reboot, err := f.RollbackImage()
		if request.Reboot = reboot; err == nil {
			err = images.change(f, change)
		}
		answer(f, upgrade.Result{}, err)
	case request.Verb != control.Upgrade:
		return false
	case f.CanUpgrade() != nil:
		answer(f, upgrade.Result{}, f.CanUpgrade())
	default:
		request.Image.Ordered = false
		images.stage(f, request.Image, request.ProveWithin, answer)
	}
	return true
}

// take adds a request to the facts, and returns the config that is to come of it, if that is known.
func (k *desk) take(ctx context.Context, o *observer, f *decide.Facts, request control.Request) (_ *decide.Config, err error) {
	r := &f.Record
	switch request.Verb {
	case control.Apply:
		b := &request.Bundle
		if len(b.Secrets) == 0 && r.Run != nil && r.Run.Config != nil {
			b.Secrets = r.Run.Config.Bundle.Secrets
		}
		err = f.Apply(decide.NewConfig(b, status.Config{}, k.host.file), request.ConfirmWithin)
	case control.Confirm:
		err = f.Confirm()
	case control.Rollback:
		if err = f.Rollback(func(b *bundle.Bundle) error { return o.sources(f).Validator.Validate(ctx, b) }); r.Local == nil {
			return r.Proven, err
		}
	case control.Refresh:
		o.lookAgain(ctx, f)
		f.Refresh(request.Force)
		return nil, nil
	default:
		err = fmt.Errorf("unknown request %q", request.Verb)
	}
	if err != nil {
		return nil, err
	}
	return r.Local.Config, nil
}
