// Package ask reads a node's sources into the Facts that it decides from. It changes
// nothing, so explain asks them at the desk as a node does.
package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// Sources are a node's disks and its way to the network.
type Sources struct {
	plan.Machine
	// DHCP is the image's profile for systemd-networkd.
	DHCP []byte
	// File returns the content of one of the node's files, or nil if it has none by that path.
	File func(path string) []byte
}

// Identity reads who the node is. complete is false while part of the seed is still out on the network.
func (s Sources) Identity(f *decide.Facts, seed *source.Seed, complete bool) {
	// The network is bound apart from the rest, because cards come and go.
	rest := *seed
	rest.Network = nil
	id := s.Identify(&rest, complete)
	f.SetIdentity(id, s.File)
	f.Seed.Content = seed
	f.SetCards(s.NICs, s.DHCP)
	s.openOrder(f)
	s.readHostKey(f)
	onDisk := ""
	if id.UserData.SHA256 != nil {
		onDisk = *id.UserData.SHA256
	}
	f.Seed.Digest = bundle.Digest(fmt.Appendf(nil, "%s %s %s", onDisk, bundle.Digest(seed.UserData), bundle.Digest(seed.VendorData)))
}

// readHostKey takes the first that a config disk has for the node.
func (s Sources) readHostKey(f *decide.Facts) {
	f.DiskHostKey = nil
	for _, disk := range s.ConfigDisks {
		key, err := nodekey.FromDisk(disk.Files, f.Identity.Hostname)
		if err != nil {
			problem := diag.Errorf(code.HostKeyInvalid, "%v", err)
			errors.As(err, &problem)
			f.Identity.Problems = append(f.Identity.Problems, problem)
		} else if f.DiskHostKey = key; key != nil {
			return
		}
	}
}

func (s Sources) hostKey(f *decide.Facts) []byte {
	kept := f.Identity.Kept.HostKeys
	if i := slices.IndexFunc(kept, func(file state.File) bool { return file.Name == nodekey.File }); f.DiskHostKey == nil && i >= 0 {
		return kept[i].Data
	} else if made := s.File("/etc/ssh/" + nodekey.File); f.DiskHostKey == nil && len(made) > 0 {
		return made
	}
	return f.DiskHostKey
}

// Answer is what came of asking for a config.
type Answer struct {
	// Offer is nil if only the fallback was asked for, and Fallback if the node may not need one.
	Offer, Fallback *decide.Offer
	// Order is the newest that the node has accepted, if it follows any.
	Order *order.Verified
	// Uplink is the address from which the server was reached, if it was.
	Uplink netip.Addr
}

// Offer asks the config disk and the URL.
func (s Sources) Offer(ctx context.Context, f decide.Facts) Answer {
	s.HostKey = s.hostKey(&f)
	switch {
	case !f.Follows():
		return s.choose(ctx, f)
	case f.Offer == nil:
		return s.follow(ctx, f, s.choose(ctx, f))
	}
	return s.follow(ctx, f, Answer{Offer: new(*f.Offer)})
}

func (s Sources) choose(ctx context.Context, f decide.Facts) Answer {
	id := *f.Identity
	id.Kept.Config = f.Record.Proven.Validated()
	choice, pointer := s.Choose(ctx, &id), id.Config.Routerd.Pointer
	offer := &decide.Offer{Problems: choice.Problems, Failed: choice.URLFailed, Down: choice.ServerDown}
	switch from := choice.Config.Source; {
	case from == status.FromURL:
		offer.Config = s.fetched(f, s.config(f, choice), pointer.URL)
	case from == status.FromConfigDisk, from == status.FromCache && !choice.URLFailed && choice.Config.SHA256 == pointer.SHA256:
		offer.Config = s.config(f, choice)
	default:
		return Answer{Offer: offer, Fallback: &decide.Offer{Config: s.config(f, choice)}}
	}
	return Answer{Offer: offer, Uplink: choice.Uplink}
}

// fetched notes the way back, for a config that came while the node was running.
func (Sources) fetched(f decide.Facts, c *decide.Config, from string) *decide.Config {
	if server, err := url.Parse(from); err == nil && f.Record.Run != nil {
		c.WayBack = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), map[string]string{"http": "80", "https": "443"}[server.Scheme]))
	}
	return c
}

// Fallback finds the best config that the node has without its sources.
func (s Sources) Fallback(ctx context.Context, f decide.Facts) Answer {
	s.ConfigDisks = nil
	choice := s.Choose(ctx, &plan.Identity{Hostname: f.Identity.Hostname, Kept: state.Contents{Config: f.Record.Proven.Validated()}})
	return Answer{Fallback: &decide.Offer{Config: s.config(f, choice), Problems: choice.Problems}}
}

func (s Sources) config(f decide.Facts, choice plan.Choice) *decide.Config {
	switch {
	case choice.Config.Source == "":
		return nil
	case choice.Config.Source == status.FromCache:
		return decide.KeptConfig(f.Record.Proven.Validated(), s.File)
	case choice.Generated:
		return f.Generated
	}
	return decide.NewConfig(choice.Bundle, choice.Config, s.File)
}

// Into adds the answer to the facts.
func (a Answer) Into(f *decide.Facts) {
	if a.Offer != nil {
		f.Offer = a.Offer
	}
	if a.Order != nil {
		f.Record.Order = a.Order
	}
	if a.Fallback != nil {
		f.Fallback = a.Fallback
	}
}
