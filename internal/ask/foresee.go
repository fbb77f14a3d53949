package ask

import (
	"context"

	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// Foresee goes round the node's loop with nothing applied, up to the point where routerd would be
// given a config. The status is the one that the node would report if that config passed its checks.
func (s Sources) Foresee(ctx context.Context, f *decide.Facts) decide.Desired {
	for {
		d := decide.Decide(*f)
		switch {
		case d.Prepare != nil:
			f.Done.Prepared = d.Prepare
		case f.Offer == nil || f.Offer.Unpolled:
			s.Offer(ctx, *f).Into(f)
		case d.Ask.Fallback:
			s.Fallback(ctx, *f).Into(f)
		default:
			d.Status.Result, d.Status.Finished, d.Status.Retrying = d.Status.Judge(), true, false
			return d
		}
	}
}
