package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/web"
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

// send makes one request.
func (s *service) send(ctx context.Context, method, path string, body []byte) (data []byte, err error) {
	client := web.Client{Transport: web.Direct((&net.Dialer{Timeout: dialTimeout}).DialContext, nil), Header: s.header, Timeout: requestTimeout}
	answered := false
	err = client.Do(ctx, web.Request{Method: method, URL: s.bases[0] + path, Body: body}, func(resp *http.Response) (err error) {
		answered = true
		data, err = web.ReadAll(resp, maxAnswer)
		return err
	})
	switch {
	case err == nil:
		return data, nil
	case errors.Is(err, web.ErrBadURL):
		return nil, web.Final(fmt.Errorf("%s is not a URL", MetadataURLArg))
	case !answered && web.Status(err) == 0:
		s.bases = append(s.bases[1:], s.bases[0])
	}
	path, _, _ = strings.Cut(path, "?")
	return nil, fmt.Errorf("%s %s: %w", method, path, err)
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
	retry := web.Retry{Pause: s.pause, MaxPause: min(maxPause, 20*s.pause), AlsoPassing: s.transient, MaxRetryAfter: requestTimeout}
	if retry.Do(ctx, func() error {
		err := try()
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return err
	}) != nil {
		return last
	}
	return nil
}
