// Package bootstrap turns a generic image into one named, configured router, and keeps it one.
//
// The node is one loop. Whatever happens, be it the boot, a late seed, a new order, a request
// of the operator, a new card or a timer, it looks at the facts, has package decide say what it
// is to be, and makes it so. Nothing stops the loop: what goes wrong becomes a problem in the status.
package bootstrap

import (
	"context"
	"errors"

	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// loop goes round until ctx ends, or until nothing is left that could happen.
func (n *node) loop(ctx context.Context) {
	defer n.close()
	for {
		n.observer.observe(&n.facts)
		desired := decide.Decide(n.facts)
		if changed := n.applier.apply(ctx, &n.facts, desired); changed && ctx.Err() == nil {
			continue
		}
		n.watch(desired)
		if !n.errands.await(&n.facts, desired.Wake) {
			return
		}
	}
}

// Run is the node from its boot on. On a machine that is not one of these images it does nothing but fail.
func Run(ctx context.Context, host *Host) error {
	n, err := newNode(ctx, host)
	if err != nil {
		return err
	}
	if host.has(startedFile) {
		return errors.New("the bootstrap has already run; to ask the sources again, use routerd-bootstrap refresh")
	}
	if err := host.write(startedFile, nil, 0o644); err != nil {
		return err
	}
	n.observer.boot(ctx, &n.facts)
	n.applier.images.boot(&n.facts)
	n.loop(ctx)
	return nil
}

// Rescue is for when Run has died. It goes on from the facts that Run had.
func Rescue(ctx context.Context, host *Host) error {
	n, err := newNode(ctx, host)
	if err != nil {
		return err
	}
	n.observer.resume(&n.facts)
	n.applier.images.read(&n.facts)
	n.loop(ctx)
	return nil
}

// node is the parts of the loop. Only the loop's goroutine changes the facts:
// what goes on in the background hands its result to that one.
type node struct {
	facts    decide.Facts
	observer *observer
	applier  *applier
	errands  *errands
	checker  *checker
	reporter *reporter
	desk     *desk
}

func newNode(ctx context.Context, host *Host) (*node, error) {
	image, err := host.Image()
	if err != nil {
		return nil, err
	}
	disk, errands := &stateDisk{host: host, dir: host.path(stateDir)}, newErrands(ctx, host)
	applier := newApplier(host, disk, errands)
	return &node{
		facts: decide.Facts{Machine: decide.Machine{Image: image}}, errands: errands, applier: applier,
		observer: &observer{host: host, disk: disk, errands: errands, dhcp: applier.profiles.DHCP().Content},
		checker:  &checker{host: host}, reporter: &reporter{host: host, errands: errands}, desk: &desk{host: host, errands: errands, applier: applier},
	}, nil
}

// watch starts in the background whatever is to be found out or told.
func (n *node) watch(d decide.Desired) {
	n.observer.ask(&n.facts, d)
	if d.Ask.Health {
		n.errands.start("health", n.checker.round(n.facts))
	}
	if d.Ask.Image {
		n.applier.images.follow(&n.facts)
	}
	n.reporter.tell(&n.facts, d)
	n.desk.serve(n.observer, &n.facts, d)
}

func (n *node) close() {
	n.errands.finish()
	n.observer.letGoOfDisks()
}
