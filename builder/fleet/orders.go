package fleet

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// stored is an order in the output folder. It is zero if there is none that can be read.
type stored struct {
	order.Order
	data []byte
}

func (r *run) readOrders(hostname string) (published, staged stored) {
	read := func(name string) stored {
		data, _ := os.ReadFile(filepath.Join(r.Output, name))
		if o, err := order.Parse(data); err == nil {
			return stored{o, data}
		}
		return stored{}
	}
	return read(fleetdir.Published(hostname)), read(fleetdir.Staged(hostname))
}

// orders is what a run does about one node's order.
type orders struct {
	fleetdir.Following
	file file
	// keepStaged is set if the node is to have a staged file.
	keepStaged bool
}

// planOrders gives the wanted order the version that it has already, if it has
// one. A new version is the time, which outlasts the folder.
func (r *run) planOrders(wanted order.Order, published, staged stored) (*orders, error) {
	earlier := r.previous[wanted.Node]
	// The node refuses what is older than an order that was ever published.
	floor := max(1, published.Version, version(earlier.Order))
	for _, old := range []stored{published, staged} {
		if wanted.Version = old.Version; old.Version < floor {
			continue
		}
		if data, _ := wanted.Encode(r.Key); bytes.Equal(data, old.data) {
			return r.placeOrder(old, published, staged), nil
		}
	}
	wanted.Version = max(r.now.Unix(), 1+max(floor, staged.Version, version(earlier.Staged)))
	data, err := wanted.Encode(r.Key)
	return r.placeOrder(stored{wanted, data}, published, staged), err
}

func (r *run) placeOrder(wanted, published, staged stored) *orders {
	if r.Stage && wanted.Version != published.Version {
		following := fleetdir.Following{Order: fleetdir.Describe(published.Order), Staged: fleetdir.Describe(wanted.Order)}
		return &orders{following, file{fleetdir.Staged(wanted.Node), wanted.data, public}, true}
	}
	// An order that rollout has published stays on trial until rollout has seen it pass.
	onTrial := r.Stage && bytes.Equal(staged.data, published.data)
	return &orders{fleetdir.Following{Order: fleetdir.Describe(wanted.Order)}, file{fleetdir.Published(wanted.Node), wanted.data, public}, onTrial}
}

// outlast waits, for a second at most, until the time is past the versions that
// this run gave out. The next run's are then higher even if the folder is lost.
func (r *run) outlast(ctx context.Context, records []fleetdir.Node) {
	var newest int64
	for _, record := range records {
		newest = max(newest, version(record.Order), version(record.Staged))
	}
	if wait := time.Until(time.Unix(newest+1, 0)); !r.DryRun && wait <= time.Second {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func version(o *fleetdir.Order) int64 {
	if o == nil {
		return 0
	}
	return o.Version
}

func (r *run) hasStaged(hostname string) bool {
	_, err := os.Lstat(filepath.Join(r.Output, fleetdir.Staged(hostname)))
	return err == nil
}
