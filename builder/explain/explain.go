// Package explain says what a node would do with some disks, by running the
// node's own deciding code on them.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
)

// Options describe a node. Every field is optional.
type Options struct {
	// Seed is a disk, a folder or a bare user-data file, and "-" is standard input.
	Seed string
	// ConfigDisk and StateDisk are disks or folders.
	ConfigDisk, StateDisk string
	// Image supplies routerd, trusted keys, the default config and any embedded seed.
	Image string
	// CacheDir keeps what is taken out of the image, and is "" for the default.
	CacheDir string
	// MACs are the node's cards. They default to those that the seed names.
	MACs []string
	// Routerd is a routerd program to validate configs with, instead of the image's.
	Routerd string
	// Fetch lets URLs be tried, once each. Without it no connection is made.
	Fetch bool
	// Serve, if set, is a folder that stands in for the whole network.
	Serve string
}

// Node returns the status that the node would report. What is wrong inside the
// disks is in the status; an error means that there is no node to speak of.
func Node(ctx context.Context, opts Options) (status.Status, error) {
	n := &node{image: &imagecheck.Image{}, places: source.Places{Client: &fetch.Client{Patience: -1}}}
	defer n.close()
	if err := n.attach(ctx, opts); err != nil {
		return status.Status{}, err
	}
	if opts.Serve != "" {
		if err := n.serve(ctx, opts.Serve); err != nil {
			return status.Status{}, err
		}
	}
	seed, complete := n.readSeed(ctx, opts.Fetch)
	var err error
	if n.machine.NICs, err = cards(opts.MACs, seed); err != nil {
		return status.Status{}, err
	}
	n.machine.Validator.Program = cmp.Or(opts.Routerd, n.image.Routerd)
	if opts.Fetch {
		n.machine.Client = n.places.Client
	}
	id := n.machine.Identify(seed, complete)
	choice := n.machine.Choose(ctx, id)
	s := plan.Status(id, choice)
	s.Problems = slices.Concat(n.problems, s.Problems, n.checkOnImage(id, choice), n.checkClone(id), id.Config.CheckLogin(cmp.Or(n.machine.Image.LoginUser, "root")))
	s.Result, s.Finished = s.Judge(), true
	return s, ctx.Err()
}

// checkOnImage warns of what the chosen config would lack on the image.
func (n *node) checkOnImage(id *plan.Identity, choice plan.Choice) diag.List {
	if choice.Bundle == nil || choice.Generated {
		return nil
	}
	return n.image.Warnings(imagecheck.NewConfig(bundle.ConfigName, choice.Bundle), &id.Config)
}

// checkClone gives the warning that a node gives when it takes over another's state disk.
func (n *node) checkClone(id *plan.Identity) diag.List {
	if n.machine.State == nil {
		return nil
	}
	// Identify has reported the disk's problems, and has kept no name from another node's.
	held, _ := state.Read(n.machine.State)
	if held.Identity.Hostname == id.Kept.Identity.Hostname {
		return nil
	}
	return diag.List{diag.Warningf(state.CodeCloned, "the state disk is that of %q, whose keys, config and secrets would be set aside", held.Identity.Hostname).
		WithHint("check the hostname and the disk, unless this node is a clone")}
}

func (n *node) readSeed(ctx context.Context, mayFetch bool) (seed *source.Seed, complete bool) {
	seed, remote := source.Find(n.places)
	if remote == nil {
		return seed, true
	}
	if !mayFetch {
		n.problems = append(n.problems, plan.NotFetched("the seed's seedfrom"))
		return seed, false
	}
	whole, err := remote.Read(ctx)
	if problem := new(diag.Problem); errors.As(err, problem) {
		n.problems = append(n.problems, *problem)
		return seed, false
	}
	return whole, true
}

// cards makes up the node's links: those given, else those that the seed names, else one.
func cards(macs []string, seed *source.Seed) ([]netconfig.NIC, error) {
	var nics []netconfig.NIC
	add := func(mac string) { nics = append(nics, netconfig.NIC{Name: fmt.Sprintf("eth%d", len(nics)), MAC: mac}) }
	for _, text := range macs {
		mac, err := netconfig.ParseMAC(text)
		if err != nil {
			return nil, fmt.Errorf("cannot use --mac %q: %w", text, err)
		}
		add(mac)
	}
	if len(macs) == 0 {
		asked, _ := netconfig.Parse("", seed.Network) // Identify reports its problems.
		for _, link := range asked.Links {
			if link.Kind != netconfig.Ethernet {
				continue
			}
			add(link.MAC)
			if link.MAC == "" {
				last := &nics[len(nics)-1]
				last.Name, last.Driver = cmp.Or(link.Name, last.Name), link.Driver
			}
		}
	}
	if len(nics) == 0 {
		add("")
	}
	return nics, nil
}
