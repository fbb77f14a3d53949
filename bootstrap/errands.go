package bootstrap

import (
	"context"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// news changes the facts. It is called on the loop's goroutine.
type news func(*decide.Facts)

// errand is work in the background. It may tell news on the way, and returns its last, or nil.
type errand func(ctx context.Context, tell func(news)) news

// errands runs at most one errand of each name. Its methods are for the loop's goroutine.
type errands struct {
	ctx     context.Context
	host    *Host
	inbox   chan news
	running map[string]context.CancelFunc
	all     sync.WaitGroup
}

func newErrands(ctx context.Context, host *Host) *errands {
	return &errands{ctx: ctx, host: host, inbox: make(chan news), running: map[string]context.CancelFunc{}}
}

// start does nothing while an errand of that name is under way.
func (e *errands) start(name string, work errand) {
	if e.running[name] != nil {
		return
	}
	ctx, cancel := context.WithCancel(e.ctx)
	e.running[name] = cancel
	tell := func(n news) {
		unlessStale := func(f *decide.Facts) {
			if ctx.Err() == nil {
				n(f)
			}
		}
		select {
		case e.inbox <- unlessStale:
		case <-ctx.Done():
		}
	}
	e.all.Go(func() {
		last := work(ctx, tell)
		tell(func(f *decide.Facts) {
			if e.cancel(name); last != nil {
				last(f)
			}
		})
	})
}

// cancel ends errands, and drops whatever news they still have.
func (e *errands) cancel(names ...string) {
	for _, name := range names {
		if cancel := e.running[name]; cancel != nil {
			cancel()
			delete(e.running, name)
		}
	}
}

// await returns after the next news, or at the time wake unless that is 0. It reports false if neither can come.
func (e *errands) await(f *decide.Facts, wake time.Duration) bool {
	var alarm <-chan time.Time
	if wake != 0 {
		alarm = time.After(wake - e.host.now())
	} else if len(e.running) == 0 {
		return false
	}
	select {
	case n := <-e.inbox:
		f.Now = e.host.now()
		n(f)
	case <-alarm:
	case <-e.ctx.Done():
	}
	return e.ctx.Err() == nil
}

func (e *errands) finish() {
	for name := range e.running {
		e.cancel(name)
	}
	e.all.Wait()
}
