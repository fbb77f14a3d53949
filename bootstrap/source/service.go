package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// maxAnswer leaves room for a base64 copy of the largest user-data.
	maxAnswer      = 2 << 20
	dialTimeout    = 5 * time.Second
	requestTimeout = 30 * time.Second
	maxPause       = 5 * time.Second
)

// service is a cloud's metadata endpoint. It uses no proxy and follows no
// redirect, so a request reaches nothing but the addresses given.
type service struct {
	// bases are the service's addresses. The first is tried until it does not answer.
	bases  []string
	header http.Header
	// transient lists the statuses worth retrying, besides 429 and 5xx.
	transient []int
	pause     time.Duration
}

// statusError is an answer other than 200.
type statusError struct {
	request    string
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s: status %d %s", e.request, e.status, http.StatusText(e.status))
}

func hasStatus(err error, status int) bool {
	var answer *statusError
	return errors.As(err, &answer) && answer.status == status
}

// send makes one request.
func (s *service) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	name := method + " " + strings.SplitN(path, "?", 2)[0]
	req, err := http.NewRequestWithContext(ctx, method, s.bases[0]+path, bytes.NewReader(body))
	if err != nil {
		return nil, backoff.Permanent(fmt.Errorf("%s is not a URL", MetadataURLArg))
	}
	req.Header = s.header.Clone()
	client := http.Client{
		Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}
	resp, err := client.Do(req)
	if err != nil {
		s.bases = append(s.bases[1:], s.bases[0])
		if withURL := new(url.Error); errors.As(err, &withURL) {
			err = withURL.Err
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		return nil, &statusError{name, resp.StatusCode, time.Duration(seconds) * time.Second}
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxAnswer {
		return nil, backoff.Permanent(fmt.Errorf("%s: the answer is over %d MiB", name, maxAnswer>>20))
	}
	return data, nil
}

func (s *service) get(ctx context.Context, path string) ([]byte, error) {
	return s.send(ctx, http.MethodGet, path, nil)
}

func (s *service) getJSON(ctx context.Context, path string, into any) error {
	data, err := s.get(ctx, path)
	if err == nil && json.Unmarshal(data, into) != nil {
		// The decoder's own message can quote the answer.
		return errors.New("the answer is not the JSON document expected")
	}
	return err
}

// retry calls try until it succeeds, fails for good, or ctx ends. It returns
// the last real failure, which says more than "deadline exceeded".
func (s *service) retry(ctx context.Context, try func() error) error {
	var last error
	pauses := &backoff.ExponentialBackOff{InitialInterval: s.pause, Multiplier: 1.5, MaxInterval: min(maxPause, 20*s.pause)}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := try()
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return struct{}{}, s.classify(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return last
	}
	return nil
}

func (s *service) classify(err error) error {
	var answer *statusError
	if !errors.As(err, &answer) {
		return err
	}
	if answer.status < 500 && answer.status != http.StatusTooManyRequests && !slices.Contains(s.transient, answer.status) {
		return backoff.Permanent(err)
	}
	if answer.retryAfter > 0 {
		return &backoff.RetryAfterError{Duration: min(answer.retryAfter, requestTimeout)}
	}
	return err
}
