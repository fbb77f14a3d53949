// Package bootstrap turns a generic image into one named, configured router.
// Package plan decides what the node is to be; this package makes it so.
//
// No step stops the sequence. Whatever goes wrong becomes a problem in the
// status, and the next step works with what there is.
package bootstrap

import (
	"context"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/hostkey"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
)

// Run is the boot sequence. It returns when nothing is left to try or to wait
// for. On a machine that is not one of these images it does nothing but fail.
func Run(ctx context.Context, host *Host) error {
	n, err := begin(host)
	if err != nil {
		return err
	}
	defer n.background.Wait()

	n.timed(ctx, "disks", n.findDisks)
	n.timed(ctx, "identity", n.identify) // SSH and the consoles start during this step.
	n.timed(ctx, "config", n.configure)
	n.timed(ctx, "handover", n.handOver)
	n.startOperatorPart(ctx) // It goes on beside what follows, and ends with the report.
	n.checkOnRouterd(ctx)
	n.keepTrying(ctx)
	return nil
}

// node is one run of the sequence. Only Run's goroutine uses the fields that
// change; what goes on in the background speaks through the ledger and the reporter.
type node struct {
	*Host
	image    imageinfo.Info
	ledger   *ledger
	reporter *reporter
	profiles *network.Profiles

	// What findDisks found.
	machine      plan.Machine
	places       source.Places
	stateDisk    *state.Disk
	releaseDisks []func()

	// seed is as much of the seed as there is. remote is the rest, until it has been read.
	seed   *source.Seed
	remote source.Remote
	id     *plan.Identity
	choice plan.Choice

	hostKeys hostkey.Set
	// hostKeysOf names the node from whose state the installed host keys came, if they did.
	hostKeysOf string
	// servicesStarted says that sshd and the gettys have been let go.
	servicesStarted bool
	// awaitedNetwork says that the bootstrap network has had its time to come up.
	awaitedNetwork bool
	// azureAttempted is closed after the first attempt to report ready. It is nil elsewhere.
	azureAttempted chan struct{}
	// routerdRuns says that routerd was started, and has the network.
	routerdRuns bool
	// operator is the latest turn of the operator's part.
	operator   *turn
	background sync.WaitGroup
}
