// Package download is the one gate through which a build uses the network.
package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	attempts      = 6
	maxRetryAfter = 60 // seconds
	// maxUnsized bounds a download whose size nothing states.
	maxUnsized = 4 << 30
)

// ErrOffline is what every use of an offline gate returns.
var ErrOffline = errors.New("--offline forbids using the network")

var errNotFound = errors.New("not found")

// Gate fetches files, unless it is offline.
type Gate struct {
	offline    bool
	client     *http.Client
	firstDelay time.Duration
	stall      time.Duration
}

// NewGate returns a gate. proxy chooses a request's proxy; nil means the environment's.
func NewGate(offline bool, proxy func(*http.Request) (*url.URL, error)) *Gate {
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	transport := &http.Transport{Proxy: proxy, DisableCompression: true, MaxIdleConnsPerHost: 16, ForceAttemptHTTP2: true}
	transport.RegisterProtocol("file", http.NewFileTransport(http.Dir("/")))
	client := &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	return &Gate{offline: offline, client: client, firstDelay: 250 * time.Millisecond, stall: 30 * time.Second}
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return errors.New("too many redirects")
	case req.URL.Scheme == "file":
		return errors.New("redirected to a local file")
	}
	return nil
}

// Allow is asked before starting a program that uses the network by itself.
func (g *Gate) Allow() error {
	if g.offline {
		return ErrOffline
	}
	return nil
}

// Request is one file that may be had from several places.
type Request struct {
	// URLs are tried in order.
	URLs []string
	// Fallbacks are tried only if the file has left the URLs.
	Fallbacks []string
	SHA256    string
	// Size is 0 if unknown.
	Size int64
}

// Fetch writes the requested file to dst, and succeeds only if its digest is right.
func (g *Gate) Fetch(ctx context.Context, req Request, dst *os.File) error {
	if err := g.Allow(); err != nil {
		return fmt.Errorf("it is not in the cache, and %w", err)
	}
	var failures []string
	gone := false
	for i, address := range append(req.URLs[:len(req.URLs):len(req.URLs)], req.Fallbacks...) {
		if i == len(req.URLs) && !gone {
			break
		}
		err := g.get(ctx, address, func(body io.Reader) error { return save(dst, body, req) })
		var local *fs.PathError
		if err == nil || ctx.Err() != nil || errors.As(err, &local) {
			return err
		}
		gone = gone || errors.Is(err, errNotFound)
		failures = append(failures, fmt.Sprintf("%s: %v", Redact(address), err))
	}
	return errors.New(strings.Join(failures, "; "))
}

// Exists reports whether the server has a file at address.
func (g *Gate) Exists(ctx context.Context, address string) (bool, error) {
	if err := g.Allow(); err != nil {
		return false, err
	}
	err := g.get(ctx, address, func(io.Reader) error { return nil })
	if err != nil && !errors.Is(err, errNotFound) {
		return false, fmt.Errorf("cannot fetch %s: %w", Redact(address), err)
	}
	return err == nil, nil
}

func (g *Gate) get(ctx context.Context, address string, use func(io.Reader) error) error {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.Multiplier = g.firstDelay, 2
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		var wait int
		if wait, last = g.attempt(ctx, address, use); wait > 0 {
			return struct{}{}, backoff.RetryAfter(min(wait, maxRetryAfter))
		}
		return struct{}{}, last
	}, backoff.WithBackOff(delays), backoff.WithMaxTries(attempts), backoff.WithMaxElapsedTime(0))
	if err == nil || ctx.Err() != nil {
		return err
	}
	return last
}

// attempt makes one request. retryAfter is the server's wish, in seconds.
func (g *Gate) attempt(ctx context.Context, address string, use func(io.Reader) error) (retryAfter int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(g.stall, func() { cancel(fmt.Errorf("no data for %v", g.stall)) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, backoff.Permanent(errors.New("not a valid URL"))
	}
	resp, err := g.client.Do(req)
	if err != nil {
		// The outer error repeats the URL, query and all.
		return 0, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	switch code := resp.StatusCode; {
	case code == http.StatusOK:
		return 0, use(&livelyReader{Reader: resp.Body, alive: func() { watchdog.Reset(g.stall) }})
	case code == http.StatusNotFound, code == http.StatusGone, code == http.StatusForbidden:
		// Object stores answer 403 for what they do not have.
		return 0, backoff.Permanent(fmt.Errorf("%w (HTTP %d)", errNotFound, code))
	case code == http.StatusUnauthorized:
		return 0, backoff.Permanent(fmt.Errorf("HTTP %s; put USER:PASSWORD@ in the URL", resp.Status))
	case code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code >= 500:
		retryAfter, _ = strconv.Atoi(resp.Header.Get("Retry-After"))
		return retryAfter, fmt.Errorf("HTTP %s", resp.Status)
	}
	return 0, backoff.Permanent(fmt.Errorf("HTTP %s", resp.Status))
}

func save(dst *os.File, body io.Reader, req Request) error {
	if err := dst.Truncate(0); err != nil {
		return backoff.Permanent(err)
	}
	limit := int64(maxUnsized)
	if req.Size > 0 {
		limit = req.Size
	}
	hash := sha256.New()
	n, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(dst, 0), hash), io.LimitReader(body, limit+1))
	var local *fs.PathError
	switch got := hex.EncodeToString(hash.Sum(nil)); {
	case errors.As(err, &local):
		return backoff.Permanent(err)
	case err != nil:
		return err
	case n > limit:
		return backoff.Permanent(fmt.Errorf("the download is corrupt: it is longer than %d bytes", limit))
	case got != req.SHA256:
		return backoff.Permanent(fmt.Errorf("the download is corrupt: its SHA-256 is %s, not %s", got, req.SHA256))
	}
	return nil
}

// livelyReader calls alive whenever data arrives.
type livelyReader struct {
	io.Reader
	alive func()
}

func (r *livelyReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.alive()
	return n, err
}

// Redact returns a URL without its credentials and query.
func Redact(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "(an invalid URL)"
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}
