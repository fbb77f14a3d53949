package bootstrap

import (
	"context"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

func (n *node) applier() *cloudconfig.Applier {
	return &cloudconfig.Applier{
		Root: n.Root, Run: n.RunCommand, Config: &n.id.Config, LoginUser: n.image.LoginUser, Keys: n.id.Keys,
		Hostname: n.id.Hostname, InstanceID: n.id.InstanceID,
	}
}

// runOperatorPart runs packages and scripts, and waits for them only so long.
// What is still running then carries on, and the status follows when it ends.
func (n *node) runOperatorPart(ctx context.Context) {
	n.ledger.publish()
	config := &n.id.Config
	patience := n.Limits.Scripts
	if len(config.Packages) > 0 || config.PackageUpdate {
		patience += n.Limits.Packages
		n.awaitAddress(ctx, n.Limits.Address)
	} else if len(config.RunCmd) > 0 || len(config.Scripts) > 0 {
		// Scripts often use the network, and routerd has only just been given it.
		n.awaitAddress(ctx, n.Limits.Address/3)
	}
	applier, done := n.applier(), make(chan diag.List, 1)
	go func() { done <- applier.Late(ctx) }()
	select {
	case problems := <-done:
		n.ledger.note("operator", problems...)
	case <-time.After(patience):
		n.ledger.note("operator", diag.Warningf("scripts_running", "packages or scripts are still running after %v", patience))
		n.background.Go(func() { n.ledger.note("operator", <-done...) })
	}
}
