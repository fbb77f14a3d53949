package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
)

// finish tells report_url, the consoles and whoever waits for the status.
func (n *node) finish(ctx context.Context) {
	if address := n.id.Config.Routerd.ReportURL; address != "" {
		n.report(ctx, address)
	}
	n.ledger.close()
}

// report waits a little for the status to be posted, and leaves the rest to the background.
func (n *node) report(ctx context.Context, address string) {
	if n.cancelReport != nil {
		n.cancelReport()
	}
	ctx, cancel := context.WithCancel(ctx)
	n.cancelReport = cancel
	n.ledger.note("report")
	done := make(chan struct{})
	n.background.Go(func() {
		defer close(done)
		pauses := &backoff.ExponentialBackOff{InitialInterval: n.Limits.Retry / 10, Multiplier: 1.5, MaxInterval: 12 * n.Limits.Retry}
		_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, n.postStatus(ctx, address) },
			backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(n.Limits.Insist))
	})
	select {
	case <-done:
	case <-time.After(n.Limits.Announce):
	}
}

// postStatus makes one attempt, and leaves its outcome in the ledger.
func (n *node) postStatus(ctx context.Context, address string) error {
	const code = "report_failed"
	s := n.ledger.status()
	s.Finished = true
	s.Problems = slices.DeleteFunc(s.Problems, func(p diag.Problem) bool { return p.Code == code })
	err := post(ctx, address, s.JSON(), n.Limits.Announce*2/3)
	if err == nil {
		n.ledger.note("report")
	} else if ctx.Err() == nil {
		n.ledger.note("report", diag.Warningf(code, "cannot post the status to %s: %v", fetch.Redact(address), err))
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
