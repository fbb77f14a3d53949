package ask

import (
	"context"
	"errors"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

func (s Sources) follower(f *decide.Facts) order.Follower {
	pointer := f.Identity.Config.Routerd.Pointer
	return order.Follower{
		URL: pointer.FollowURL, PublicKey: pointer.PublicKey, Hostname: f.Name(),
		TrustedKeys: s.Image.TrustedKeys, RequireSignature: s.Image.RequireSignature,
	}
}

// openOrder checks the newest order again, as the seed may now name another key or none.
func (s Sources) openOrder(f *decide.Facts) {
	raw := f.Identity.Kept.Order
	if f.Record.Order != nil {
		raw = f.Record.Order.Raw
	}
	if f.Record.Order = nil; raw != nil && f.Follows() {
		f.Record.Order, _ = s.follower(f).Open(raw, nil) // The next poll brings one that holds.
	}
}

// follow adds the config of the node's order to what its disks offer.
func (s Sources) follow(ctx context.Context, f decide.Facts, a Answer) Answer {
	offer := a.Offer
	offer.OrderProblems, offer.Failed, offer.Down = nil, false, false
	switch {
	case s.Client == nil:
		offer.OrderProblems = diag.List{plan.NotFetched("follow_url")}
		if offer.Config == nil {
			offer.Config = decide.NewConfig(nil, status.Config{Source: status.FromURL, URL: fetch.Redact(s.follower(&f).URL)}, nil)
		}
		return a
	case f.Record.Run == nil && f.Offer == nil && (f.Record.Proven != nil || offer.Config != nil):
		// The node starts at once on what it has, and asks when its network is up.
		offer.Unpolled = true
		return a
	case f.Record.Run == nil && s.AwaitNetwork != nil:
		s.AwaitNetwork(ctx)
	}
	offer.Unpolled = false
	newest, err := s.follower(&f).Fetch(ctx, s.Client, f.Record.Order)
	if err != nil {
		problem := fail(offer, "follow_url", err)
		// A node needs no server to run what it was last told to.
		if newest = f.Record.Order; problem.Code == code.FetchFailed && f.Record.Proven != nil {
			problem.Severity = diag.Warning
		}
		offer.OrderProblems = diag.List{problem}
	}
	if newest == nil {
		return a
	}
	a.Order, a.Uplink, offer.Order = newest, newest.LocalAddr, newest.Version
	if offer.Config != nil && offer.Config.Origin.Source == status.FromConfigDisk {
		return a
	}
	if config, err := s.ordered(ctx, f, newest, offer); err != nil {
		offer.OrderProblems = append(offer.OrderProblems, fail(offer, "the order's config", err))
	} else if config != nil {
		offer.Config = config
	}
	return a
}

// ordered returns the config that an order names, or nil if it is on a server that is down.
func (s Sources) ordered(ctx context.Context, f decide.Facts, o *order.Verified, offer *decide.Offer) (*decide.Config, error) {
	request, r := o.Request(s.HostKey), f.Record
	known := []*decide.Config{offer.Config}
	if r.Accepted || f.Fallback != nil && f.Fallback.Config.Is(r.Proven) {
		known = append(known, r.Proven)
	}
	if i := slices.IndexFunc(known, func(c *decide.Config) bool { return c != nil && request.SatisfiedBy(c.Origin.SHA256, c.Origin.Signed) }); i >= 0 {
		return known[i], nil
	}
	if offer.Down {
		offer.Order = 0 // The node has not acted on it yet.
		return nil, nil
	}
	result, err := s.Client.Config(ctx, request)
	if err == nil {
		err = s.Validator.Validate(ctx, result.Bundle)
	}
	if err != nil {
		return nil, err
	}
	origin := status.Config{Source: status.FromURL, URL: fetch.Redact(request.URL), SHA256: result.SHA256, Signed: result.Signed}
	return s.fetched(f, decide.NewConfig(result.Bundle, origin, s.File), request.URL), nil
}

// fail marks an offer as one to ask for again, and returns the reason.
func fail(offer *decide.Offer, what string, err error) diag.Problem {
	problem := diag.Errorf(code.OrderInvalid, "%v", err)
	errors.As(err, &problem)
	problem.Message = "cannot use " + what + ": " + problem.Message
	offer.Failed, offer.Down = true, problem.Code == code.FetchFailed
	return problem
}
