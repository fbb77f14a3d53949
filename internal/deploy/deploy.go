// Package deploy makes Proxmox VE match a fleet's output folder. It deletes nothing, overwrites
// no file, and changes a VM only while that is stopped. Each run starts from what it finds,
// so the next one finishes what another has left.
package deploy

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/pve"
)

// Options controls Run.
type Options struct {
	Dir    string
	Client *pve.Client
	// Image is the ISO to boot. Without it each VM keeps its own.
	Image string
	// Only, unless empty, has the hostnames to deploy.
	Only []string
	// Start starts the VMs that are stopped. Restart also stops those that must change, one at a time.
	Start, Restart bool
	// Timeout is how long a node has for its verdict.
	Timeout time.Duration
	DryRun  bool
	// Planned is called before the first change.
	Planned  func(*Plan)
	Progress io.Writer
}

// Plan is what a run is to do, and afterwards how far it came.
type Plan struct {
	DryRun  bool      `json:"dry_run"`
	Uploads []*Upload `json:"uploads"`
	Nodes   []*Node   `json:"nodes"`
}

// Action is what becomes of a VM's settings.
type Action string

// The actions. A VM waits if it must change, is running, and may not be restarted.
const (
	Create Action = "create"
	Change Action = "change"
	Wait   Action = "wait"
	Keep   Action = "keep"
)

// Node is one VM.
type Node struct {
	Hostname string `json:"hostname"`
	VMID     int    `json:"vmid"`
	Host     string `json:"pve_node"`
	Action   Action `json:"action"`
	// Set has the settings to change. An empty one is removed.
	Set     pve.Config `json:"set,omitempty"`
	Running bool       `json:"running"`
	// Done says that the action has been carried out, and Result is the node's verdict if it was asked.
	Done   bool   `json:"done"`
	Result string `json:"result,omitempty"`

	record fleetdir.Node
	config pve.Config
}

func (n *Node) vm() pve.VM { return pve.VM{ID: n.VMID, Host: n.Host} }

// Run returns no plan if it could not make one, and has then changed nothing.
func Run(ctx context.Context, o Options) (*Plan, error) {
	unlock, err := fleetdir.Lock(o.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	o.Start = o.Start || o.Restart
	plan, err := newPlanner(o).plan(ctx)
	if err != nil {
		return nil, err
	}
	if o.Planned(plan); o.DryRun {
		return plan, nil
	}
	if err := (runner{o}).run(ctx, plan); err != nil {
		return plan, fmt.Errorf("%w; run deploy again to go on", err)
	}
	return plan, nil
}
