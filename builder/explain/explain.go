// Package explain says what a node would do with some disks, by running the
// node's own deciding code on them.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
	"github.com/routerd-iso/routerd-iso/internal/ask"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
	"github.com/routerd-iso/routerd-iso/units"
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
	// MACs are the node's cards, each as ADDRESS or NAME=ADDRESS. They default to those that the seed names.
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
	outcome, err := Foresee(ctx, opts)
	return outcome.Status, err
}

// Foresee is Node with all else that the node would do.
func Foresee(ctx context.Context, opts Options) (Outcome, error) {
	n := &node{autologin: true, image: &imagecheck.Image{}, places: source.Places{Client: &fetch.Client{Patience: -1}}}
	n.machine.Image.HasRouterd = true // until an image says otherwise
	defer n.close()
	if err := n.attach(ctx, opts); err != nil {
		return Outcome{}, err
	}
	if opts.Serve != "" {
		if err := n.serve(ctx, opts.Serve); err != nil {
			return Outcome{}, err
		}
	}
	seed, complete := n.readSeed(ctx, opts.Fetch)
	var err error
	if n.machine.NICs, err = cards(opts.MACs, seed); err != nil {
		return Outcome{}, err
	}
	n.machine.Validator.Program = cmp.Or(opts.Routerd, n.image.Routerd)
	if opts.Fetch {
		n.machine.Client = n.places.Client
	}
	f, d := n.decide(ctx, seed, complete, opts.Image != "")
	s := d.Status
	s.Problems = slices.Concat(n.problems, s.Problems, n.checkClone(f), n.image.Software("", &d.Identity.Config))
	if c := d.Record.Run.Config; c != nil && c.Bundle != nil && !c.Generated {
		s.Problems = append(s.Problems, n.image.Lacks(imagecheck.NewConfig(bundle.ConfigName, c.Bundle), &d.Identity.Config)...)
	}
	s.Result = s.Judge()
	return Outcome{s, describe(f, d)}, ctx.Err()
}

func (n *node) decide(ctx context.Context, seed *source.Seed, complete, hasImage bool) (*decide.Facts, decide.Desired) {
	f := &decide.Facts{Machine: decide.Machine{Image: n.machine.Image, Autologin: n.autologin, HasStateDisk: n.machine.State != nil}}
	sources := ask.Sources{Machine: n.machine, File: func(path string) []byte {
		written := f.Identity != nil && slices.ContainsFunc(f.Identity.Config.WriteFiles, func(file userdata.File) bool { return file.Path == path })
		// Without the image there is no telling which files it lacks.
		if !hasImage || written || n.image.Has(path) {
			return []byte{}
		}
		return nil
	}}
	sources.DHCP, _ = units.FS.ReadFile("network/" + wiring.DHCPProfile)
	sources.Identity(f, seed, complete)
	// The desk cannot see the machine, so it takes the user-data's word for the links.
	assume := func(link string) {
		if !slices.Contains(f.Wiring.AllLinks(), link) {
			f.SetCards(append(f.Wiring.Cards, netconfig.NIC{Name: link}), sources.DHCP)
		}
	}
	for _, link := range f.Identity.Config.KeepLinks {
		assume(link)
	}
	f.Uplink = f.Wiring.Cards[0].Name
	d := sources.Foresee(ctx, f)
	if c := d.Record.Run.Config; c != nil && len(c.Dark) == 1 && f.Identity.Habits.KeepUplink {
		for f.Uplink = range c.Dark {
			assume(f.Uplink)
		}
		d = sources.Foresee(ctx, f)
	}
	return f, d
}

// checkClone gives the warning that a node gives when it takes over another's state disk.
func (n *node) checkClone(f *decide.Facts) diag.List {
	if n.machine.State == nil {
		return nil
	}
	held, _ := state.Read(n.machine.State) // The status has the disk's problems.
	if owner := cmp.Or(held.Identity.FQDN, held.Identity.Hostname); !decide.SameNode(owner, f.Name()) {
		return diag.List{diag.Warningf(state.CodeCloned, "the state disk is that of %q, whose keys, config and secrets would be set aside", owner).
			WithHint("check the hostname and the disk, unless this node is a clone")}
	}
	return nil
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
		name, address, named := strings.Cut(text, "=")
		if !named {
			address = text
		}
		mac, err := netconfig.ParseMAC(address)
		if err != nil {
			return nil, fmt.Errorf("cannot use --mac %q: %w", text, err)
		}
		if add(mac); named {
			nics[len(nics)-1].Name = name
		}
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
