package bootstrap

import (
	"context"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

func (n *node) applier() *cloudconfig.Applier {
	return &cloudconfig.Applier{
		Root: n.Root, Run: n.RunCommand, Config: &n.id.Config, LoginUser: n.image.LoginUser, Keys: n.id.Keys,
		Hostname: n.id.Hostname, InstanceID: n.id.InstanceID,
	}
}

// turn is one spell of packages or scripts. Each starts when the one before is done.
type turn struct {
	applier *cloudconfig.Applier
	done    chan struct{}
	// packagesFailed may be read once done is closed.
	packagesFailed bool
}

// nextTurn does work in the background, and reports if that changes the verdict.
func (n *node) nextTurn(ctx context.Context, applier *cloudconfig.Applier, work func(*turn)) {
	before, t := n.operator, &turn{applier: applier, done: make(chan struct{})}
	n.operator = t
	n.background.Go(func() {
		if before != nil {
			<-before.done
			t.packagesFailed = before.packagesFailed
		}
		work(t)
		close(t.done)
		n.reporter.reportChange(ctx)
	})
}

// startOperatorPart starts packages and scripts. The report waits for them only
// so long: what is still running then carries on, and the status follows.
func (n *node) startOperatorPart(ctx context.Context) {
	n.ledger.publish()
	config := &n.id.Config
	patience, forAddress := n.Limits.Scripts, time.Duration(0)
	if len(config.Packages) > 0 || config.PackageUpdate {
		patience, forAddress = patience+n.Limits.Packages, n.Limits.Address
	} else if len(config.RunCmd) > 0 || len(config.Scripts) > 0 {
		// Scripts often use the network, and routerd has only just been given it.
		forAddress = n.Limits.Address / 3
	}
	n.nextTurn(ctx, n.applier(), func(t *turn) {
		start := time.Now()
		if forAddress > 0 {
			n.awaitAddress(ctx, forAddress)
		}
		done := make(chan diag.List, 1)
		go func() {
			n.installPackages(ctx, t)
			done <- t.applier.Late(ctx)
		}()
		report := func(problems ...diag.Problem) {
			n.ledger.note("operator", problems...)
			n.ledger.setTiming("operator", start)
			n.reporter.report(ctx)
		}
		select {
		case problems := <-done:
			report(problems...)
		case <-time.After(patience):
			report(diag.Warningf(code.ScriptsRunning, "packages or scripts are still running after %v", patience))
			n.ledger.note("operator", <-done...)
		}
	})
}

func (n *node) installPackages(ctx context.Context, t *turn) {
	problems := t.applier.Packages(ctx)
	t.packagesFailed = problems.HasErrors()
	n.ledger.note("packages", problems...)
}

// retryPackages is for when an outage has ended. Scripts are not run again: that may not be safe.
func (n *node) retryPackages(ctx context.Context) {
	n.nextTurn(ctx, n.operator.applier, func(t *turn) {
		if t.packagesFailed {
			n.awaitAddress(ctx, n.Limits.Address)
			n.installPackages(ctx, t)
		}
	})
}
