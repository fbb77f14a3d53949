package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/pve"
)

// planner only reads.
type planner struct {
	Options
	shelves
	image *file
	hosts []string
	vms   []pve.VM
}

func newPlanner(o Options) *planner {
	return &planner{Options: o, shelves: newShelves(o.Client)}
}

func (p *planner) plan(ctx context.Context) (*Plan, error) {
	records, err := p.records()
	if err == nil && p.Image != "" {
		p.image, err = imageFile(p.Image)
	}
	if err != nil {
		return nil, err
	}
	if p.hosts, err = p.Client.Hosts(ctx); err == nil {
		p.vms, err = p.Client.VMs(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster: %w", err)
	}
	plan := &Plan{DryRun: p.DryRun, Uploads: []*Upload{}}
	for _, record := range records {
		n := &Node{Hostname: record.Hostname, VMID: record.VMID, record: record}
		if err := p.planNode(ctx, n); err != nil {
			return nil, fmt.Errorf("cannot deploy %s: %w", n.Hostname, err)
		}
		plan.Nodes = append(plan.Nodes, n)
	}
	plan.Uploads = append(plan.Uploads, p.uploads...)
	return plan, nil
}

func (p *planner) records() ([]fleetdir.Node, error) {
	all, err := fleetdir.Read[fleetdir.Node](p.Dir)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(n fleetdir.Node) bool { return n.Provider != "pve" })
	for _, name := range p.Only {
		if !slices.ContainsFunc(all, func(n fleetdir.Node) bool { return strings.EqualFold(n.Hostname, name) }) {
			return nil, fmt.Errorf("cannot deploy %q: the fleet has no such node on Proxmox", name)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("cannot deploy " + p.Dir + ": none of its nodes has provider: pve")
	}
	return slices.DeleteFunc(all, func(n fleetdir.Node) bool {
		return len(p.Only) > 0 && !slices.ContainsFunc(p.Only, func(name string) bool { return strings.EqualFold(n.Hostname, name) })
	}), nil
}

func (p *planner) planNode(ctx context.Context, n *Node) error {
	switch {
	case n.record.PVE == nil:
		return errors.New("the folder is from a release without deploy; run fleet again, which keeps its seeds as they are")
	case n.VMID == 0:
		return errors.New("it has no vmid")
	}
	if err := p.find(ctx, n); err != nil {
		return err
	}
	n.Set = pve.Config{}
	if n.config == nil {
		n.Set = newVM(n.record)
	}
	setCards(n)
	if err := p.setDrives(ctx, n); err != nil {
		return err
	}
	switch {
	case n.config == nil:
		n.Action = Create
	case len(n.Set) == 0:
		n.Action, n.Done = Keep, true
	case n.Running && !p.Restart:
		n.Action = Wait
	default:
		n.Action = Change
	}
	return nil
}

// find takes a VM where it is, as it may have been migrated.
func (p *planner) find(ctx context.Context, n *Node) (err error) {
	i := slices.IndexFunc(p.vms, func(vm pve.VM) bool { return vm.ID == n.VMID })
	if i < 0 {
		if n.Host = n.record.PVE.Node; n.Host == "" && len(p.hosts) == 1 {
			n.Host = p.hosts[0]
		}
		if !slices.Contains(p.hosts, n.Host) {
			return fmt.Errorf("its pve_node must be one of %s", strings.Join(slices.Sorted(slices.Values(p.hosts)), ", "))
		}
		return nil
	}
	if n.Host = p.vms[i].Host; p.vms[i].Type != "qemu" {
		return fmt.Errorf("%d is a container; give the node another vmid", n.VMID)
	}
	if n.config, err = p.Client.Config(ctx, n.vm()); err != nil {
		return err
	}
	switch name := n.config["name"]; {
	case n.config["lock"] != "":
		return fmt.Errorf("VM %d is locked for %q; wait for that task to end", n.VMID, n.config["lock"])
	case !strings.EqualFold(firstLabel(name), firstLabel(n.Hostname)):
		return fmt.Errorf("VM %d is called %q, and so may be something else; rename it, or give the node another vmid", n.VMID, name)
	}
	n.Running, err = p.Client.Running(ctx, n.vm())
	return err
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// newVM returns the settings that are the operator's to change afterwards.
func newVM(record fleetdir.Node) pve.Config {
	return pve.Config{
		"name": record.Hostname, "ostype": "l26", "memory": fmt.Sprint(cmp.Or(record.PVE.Memory, 2048)), "cores": fmt.Sprint(cmp.Or(record.PVE.Cores, 2)),
		"scsihw": "virtio-scsi-single", "serial0": "socket", "agent": "1", "onboot": "1", "boot": "order=" + imageSlot,
	}
}

// setCards keeps whatever the fleet does not say of a card, such as its model or VLAN.
func setCards(n *Node) {
	links, macs := n.record.Links, n.record.MACs
	for i := range max(len(links), 1) {
		key := fmt.Sprint("net", i)
		options := strings.Split(cmp.Or(n.config[key], "virtio,bridge=vmbr0"), ",")
		if model, _, _ := strings.Cut(options[0], "="); i < len(macs) && !n.hasMAC(macs[i]) {
			options[0] = model + "=" + strings.ToUpper(macs[i])
		}
		if i < len(links) && !slices.Contains(options, "bridge="+links[i]) {
			options = append(slices.DeleteFunc(options, func(option string) bool { return strings.HasPrefix(option, "bridge=") }), "bridge="+links[i])
		}
		if card := strings.Join(options, ","); card != n.config[key] {
			n.Set[key] = card
		}
	}
}

func (n *Node) hasMAC(mac string) bool {
	for key, value := range n.config {
		if strings.HasPrefix(key, "net") && strings.Contains(strings.ToUpper(value), "="+strings.ToUpper(mac)) {
			return true
		}
	}
	return false
}
