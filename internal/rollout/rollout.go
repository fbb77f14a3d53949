// Package rollout publishes a fleet's staged orders in waves, and stops at the
// first node that does not report its order as ok.
//
// Its only state is the folder: an order stays staged until the whole rollout has
// passed, so a run that stopped, or was killed, can simply be run again.
package rollout

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

// Options controls Run.
type Options struct {
	Dir string
	// Canary is the size of the first wave, and Batch that of the others.
	Canary int
	Batch  Batch
	// First names nodes that go before the others, and Skip those that are left out.
	First, Skip []string
	// Timeout is how long each wave may take, or 0 for no limit. Poll is the pause between two calls of Reports.
	Timeout, Poll time.Duration
	Reports       func(context.Context) ([]monitor.Node, error)
	// Publish, if set, is called whenever a wave's orders are in www/.
	Publish func(context.Context) error
	// DryRun only plans the waves.
	DryRun   bool
	Progress io.Writer
}

// State is how far a node has come.
type State string

// The states.
const (
	Staged    State = "staged"
	Published State = "published"
	OK        State = "ok"
	Failed    State = "failed"
	Skipped   State = "skipped"
)

// Node is one that has a staged order. Its JSON is interface.
type Node struct {
	Hostname string `json:"hostname"`
	Order    int64  `json:"order_version"`
	// Wave counts from 1, and is 0 for a node that is skipped.
	Wave  int   `json:"wave"`
	State State `json:"state"`
	// Reason says why it failed.
	Reason string `json:"reason,omitempty"`

	// record is the node in the manifest, and wanted and file are its staged order.
	record *fleetdir.Node
	wanted *fleetdir.Order
	file   []byte
}

// Run returns the nodes in the order of their waves, also with an error once the waves are planned.
func Run(ctx context.Context, opts Options) ([]*Node, error) {
	unlock, err := fleetdir.Lock(opts.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	f, err := readFolder(opts.Dir)
	if err != nil {
		return nil, err
	}
	waves, nodes, err := plan(f, opts)
	if err != nil || opts.DryRun || len(waves) == 0 {
		return nodes, err
	}
	// Nothing is published that could not be watched.
	if _, err := opts.Reports(ctx); err != nil {
		return nodes, err
	}
	var out []*Node
	for i, wave := range waves {
		fmt.Fprintf(opts.Progress, "wave %d of %d: %s\n", i+1, len(waves), names(wave))
		if err := publish(ctx, f, wave, opts); err != nil {
			return nodes, err
		}
		out = append(out, wave...)
		if err := await(ctx, out, opts); err != nil {
			return nodes, err
		}
	}
	return nodes, f.unstage(out)
}

func publish(ctx context.Context, f *folder, wave []*Node, opts Options) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := f.publish(wave); err != nil || opts.Publish == nil {
		return err
	}
	return opts.Publish(ctx)
}
