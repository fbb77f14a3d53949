package bootstrap

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/network"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// ask sends for what takes the network, or routerd's opinion, to learn.
func (o *observer) ask(f *decide.Facts, d decide.Desired) {
	if d.Ask.Seed {
		o.errands.start("seed", o.readSeed(o.remote, f.Seed.Tries > 0))
	}
	if d.Ask.Offer {
		o.errands.start("offer", o.readOffer(*f))
	}
	if facts := *f; d.Ask.Fallback {
		sources := o.sources(f)
		o.errands.start("fallback", func(ctx context.Context, _ func(news)) news { return sources.Fallback(ctx, facts).Into })
	}
	if d.Ask.Azure && !o.azureAsked {
		o.azureAsked = true
		o.errands.start("azure", o.tellAzure(source.Cloud{Provider: source.Azure, URL: o.places.Platform.Arg(source.MetadataURLArg)}))
	}
	if f.Offer != nil && !f.Seed.Missing && (!f.Offer.Failed || f.Follows()) {
		o.letGoOfDisks()
	}
}

func (o *observer) awaitAddress(ctx context.Context, tell func(news)) {
	o.firstAddress.Do(func() {
		if limit := o.host.Limits.Address; !network.Await(ctx, limit, func() bool { return len(o.host.Addresses()) > 0 }) {
			tell(func(f *decide.Facts) {
				f.Notes.Set("address", diag.Warningf(code.NoAddress, "no link had an address after %v", limit).
					WithHint("check the cable and the DHCP server, or put a static address in the seed"))
			})
		}
	})
}

func (o *observer) readSeed(remote source.Remote, isRetry bool) errand {
	return func(ctx context.Context, tell func(news)) news {
		if o.awaitAddress(ctx, tell); isRetry {
			o.hurryChrony(ctx)
		}
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(o.host.Limits.Seed, remote.Patience()))
		defer cancel()
		seed, err := remote.Read(ctx)
		return func(f *decide.Facts) {
			f.Notes.Set("seed", failure("read the seed", err)...)
			f.Seed.Awaited, f.Seed.Missing, f.Seed.Tries = false, err != nil, f.Seed.Tries+1
			if f.Seed.Again = f.Now + o.pause(f.Seed.Tries, true); err == nil {
				o.identify(f, seed, true)
			}
		}
	}
}

func (o *observer) readOffer(f decide.Facts) errand {
	sources, limits := o.sources(&f), o.host.Limits
	return func(ctx context.Context, tell func(news)) news {
		start, tries := o.host.now(), 0
		sources.AwaitNetwork = func(ctx context.Context) { o.awaitAddress(ctx, tell) }
		sources.Client = o.patientClient(ctx)
		if f.Offer != nil {
			sources.Client, tries = &fetch.Client{Patience: -1, Timeout: limits.Insist, TLS: o.host.trust}, f.Offer.Tries
			if f.Offer.Down {
				o.hurryChrony(ctx)
			}
		}
		answer := sources.Offer(ctx, f)
		uplink := findUplink(ctx, o.host, f, answer)
		return func(f *decide.Facts) {
			answer.Into(f)
			f.Uplink = cmp.Or(uplink, f.Uplink)
			f.Done.Time("config", f.Now-start)
			o.scheduleOffer(f, tries+1)
		}
	}
}

// scheduleOffer says when to ask again. After a power cut a router is often up long before the servers behind it.
func (o *observer) scheduleOffer(f *decide.Facts, tries int) {
	offer, pause := f.Offer, time.Duration(0)
	if offer.Tries, offer.Again = 0, 0; offer.Failed {
		offer.Tries, pause = tries, o.pause(tries, offer.Down)
	}
	if interval := f.Identity.Config.Routerd.Pointer.Interval(); f.Follows() && (pause == 0 || pause > interval) {
		pause = spread(interval)
	}
	if offer.Failed || f.Follows() {
		offer.Again = f.Now + pause
	}
}

// pause grows with each attempt. A server that hands out a bad config is asked less often than one that is down.
func (o *observer) pause(tries int, down bool) time.Duration {
	most := 60.0
	if down {
		most = 6
	}
	return spread(time.Duration(float64(o.host.Limits.Retry) * min(math.Pow(1.5, float64(tries-1)), most)))
}

// spread keeps the nodes of a fleet from asking all at once.
func spread(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.8 + 0.4*rand.Float64()))
}

// tellAzure says that the VM is up, whatever became of its user-data.
func (o *observer) tellAzure(cloud source.Cloud) errand {
	return func(ctx context.Context, tell func(news)) news {
		o.awaitAddress(ctx, tell)
		told := sync.OnceFunc(func() { tell(func(f *decide.Facts) { f.Done.AzureTold = true }) })
		defer time.AfterFunc(o.host.Limits.Announce, told).Stop()
		ctx, cancel := context.WithTimeout(ctx, o.host.Limits.Insist)
		defer cancel()
		err := cloud.ReportReady(ctx, func(err error) {
			if err != nil {
				tell(func(f *decide.Facts) {
					f.Notes.Set("azure", diag.Warningf(code.AzureReadyPending, "Azure has not yet heard that this VM is ready"))
				})
			}
			told()
		})
		return func(f *decide.Facts) {
			f.Done.AzureTold = true
			f.Notes.Set("azure", failure("report ready", err)...)
		}
	}
}
