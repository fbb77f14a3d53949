package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// reporter tells report_url, the consoles and whoever waits for the status. It is safe for concurrent use.
type reporter struct {
	ledger     *ledger
	limits     Limits
	background *sync.WaitGroup
	address    atomic.Value // report_url

	mu sync.Mutex
	// told is the verdict last reported, or "" before the first report.
	told string
	// cancel stops the attempts to post an outdated status.
	cancel context.CancelFunc
}

// report tells the status, and marks it as finished.
func (r *reporter) report(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(ctx)
}

// reportChange reports again if the verdict is no longer the one that was told.
func (r *reporter) reportChange(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.told != "" && r.told != r.ledger.status().Summary() {
		r.tell(ctx)
	}
}

func (r *reporter) tell(ctx context.Context) {
	r.told = r.ledger.status().Summary()
	if address, _ := r.address.Load().(string); address != "" {
		r.deliver(ctx, address)
	}
	r.ledger.close()
}

// deliver waits a little for the status to be posted, and leaves the rest to the background.
func (r *reporter) deliver(ctx context.Context, address string) {
	if r.cancel != nil {
		r.cancel()
	}
	ctx, r.cancel = context.WithCancel(ctx)
	r.ledger.note("report")
	done := make(chan struct{})
	r.background.Go(func() {
		defer close(done)
		pauses := &backoff.ExponentialBackOff{InitialInterval: r.limits.Retry / 10, Multiplier: 1.5, MaxInterval: 12 * r.limits.Retry}
		_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, r.postStatus(ctx, address) },
			backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(r.limits.Insist))
	})
	select {
	case <-done:
	case <-time.After(r.limits.Announce):
	}
}

// postStatus makes one attempt, and leaves its outcome in the ledger.
func (r *reporter) postStatus(ctx context.Context, address string) error {
	s := r.ledger.status()
	s.Finished = true
	s.Problems = slices.DeleteFunc(s.Problems, func(p diag.Problem) bool { return p.Code == code.ReportFailed })
	err := post(ctx, address, s.JSON(), r.limits.Announce*2/3)
	if err == nil {
		r.ledger.note("report")
	} else if ctx.Err() == nil {
		r.ledger.note("report", diag.Warningf(code.ReportFailed, "cannot post the status to %s: %v", fetch.Redact(address), err))
	}
	return err
}

func post(ctx context.Context, address string, document []byte, limit time.Duration) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(document))
	if err != nil {
		return backoff.Permanent(errors.New("it is not a URL"))
	}
	req.Header.Set("Content-Type", "application/json")
	client := http.Client{
		Transport: &http.Transport{DisableKeepAlives: true},
		// A redirected POST arrives as a GET without the status.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       limit,
	}
	resp, err := client.Do(req)
	if withURL := new(url.Error); errors.As(err, &withURL) {
		return withURL.Err
	} else if err != nil {
		return err
	}
	resp.Body.Close()
	err = fmt.Errorf("status %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	switch {
	case resp.StatusCode < http.StatusMultipleChoices:
		return nil
	case resp.StatusCode < http.StatusInternalServerError && resp.StatusCode != http.StatusTooManyRequests:
		return backoff.Permanent(err)
	}
	return err
}
