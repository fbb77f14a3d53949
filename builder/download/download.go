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
	"strings"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

const (
	attempts      = 6
	maxRetryAfter = time.Minute
	// maxUnsized bounds a download whose size nothing states.
	maxUnsized = 4 << 30
)

// ErrOffline is what every use of an offline gate returns.
var ErrOffline = errors.New("--offline forbids using the network")

var errNotFound = errors.New("not found")

// Gate fetches files, unless it is offline.
type Gate struct {
	offline    bool
	transport  http.RoundTripper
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
	logins := sync.OnceValue(func() string { return HostLogins(context.Background()) })
	return &Gate{offline: offline, transport: withLogins{transport, logins}, firstDelay: 250 * time.Millisecond, stall: 30 * time.Second}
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
	client := web.Client{Transport: g.transport, Redirect: checkRedirect, Stall: g.stall}
	retry := web.Retry{
		Pause: g.firstDelay, MaxPause: time.Minute, Growth: 2, Jitter: 0.5,
		Attempts: attempts, AlsoPassing: []int{http.StatusRequestTimeout}, MaxRetryAfter: maxRetryAfter,
	}
	err := retry.Do(ctx, func() error {
		return client.Do(ctx, web.Request{URL: address}, func(resp *http.Response) error { return use(resp.Body) })
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return explain(err)
}

func explain(err error) error {
	answer, answered := errors.AsType[*web.StatusError](err)
	if !answered {
		return err
	}
	switch answer.Status {
	case http.StatusNotFound, http.StatusGone, http.StatusForbidden:
		// Object stores answer 403 for what they do not have.
		return fmt.Errorf("%w (HTTP %d)", errNotFound, answer.Status)
	case http.StatusUnauthorized:
		return fmt.Errorf("HTTP %s; put USER:PASSWORD@ in the URL, or a login in a file of /etc/apt/auth.conf.d/ that this user can read", answer.Text())
	}
	return fmt.Errorf("HTTP %s", answer.Text())
}

func save(dst *os.File, body io.Reader, req Request) error {
	if err := dst.Truncate(0); err != nil {
		return web.Final(err)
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
		return web.Final(err)
	case err != nil:
		return err
	case n > limit:
		return web.Final(fmt.Errorf("the download is corrupt: it is longer than %d bytes", limit))
	case got != req.SHA256:
		return web.Final(fmt.Errorf("the download is corrupt: its SHA-256 is %s, not %s", got, req.SHA256))
	}
	return nil
}

// Redact returns a URL without its credentials and query.
func Redact(address string) string { return web.Redact(address) }
