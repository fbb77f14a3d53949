package bootstrap

import (
	"context"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// configure prepares the system as the user-data says, and installs the best config.
func (n *node) configure(ctx context.Context) {
	n.ledger.note("early", n.applier().Early(ctx)...)
	n.install(n.machine.Choose(ctx, n.id))
}

// install puts a config in place and on the state disk. If the first fails, the config before stays.
func (n *node) install(choice plan.Choice) {
	var problems diag.List
	if choice.Bundle != nil {
		problems = failure("install the config", state.Install(n.path(configDir), choice.Bundle))
	}
	if choice.Bundle != nil && problems == nil {
		n.Log.Printf("installed the config from %s, sha256 %s", choice.Config.Source, choice.Config.SHA256)
		n.adopt(choice)
		return
	}
	n.choice.Shortfall = choice.Shortfall
	n.choice.Problems = slices.Concat(choice.Problems, problems)
	n.ledger.note("install")
	n.notePlan()
}

// adopt takes a config that is in place as the node's own.
func (n *node) adopt(choice plan.Choice) {
	n.choice = choice
	n.ledger.note("install", append(n.saveConfig(), n.saveUplink()...)...)
	n.notePlan()
}

func (n *node) notePlan() { n.ledger.setPlan(plan.Status(n.id, n.choice), n.wantsMore(n.choice)) }

func (n *node) saveConfig() diag.List {
	config := n.choice.Config
	if n.stateDisk == nil || config.Source == status.FromCache || config.Source == status.FromDefault {
		return nil
	}
	validated := state.Validated{Bundle: n.choice.Bundle, URL: config.URL, SHA256: config.SHA256, Signed: config.Signed}
	return failure("save the config", n.stateDisk.SaveConfig(validated))
}
