package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

const (
	defaultPatience = 20 * time.Second
	defaultStall    = 15 * time.Second
	defaultTimeout  = 2 * time.Minute
	// minProgress is how much must arrive in each Stall period.
	minProgress = 16 << 10
)

// Client fetches over HTTP and verified HTTPS, without a proxy. The zero value
// is ready to use.
type Client struct {
	// Patience is how long a passing failure is retried: 20 s if zero, and not
	// at all if negative.
	Patience time.Duration
	// Stall ends an attempt in which less than 16 KiB arrives for this long:
	// 15 s if zero.
	Stall time.Duration
	// Timeout bounds one call, retries included: 2 minutes if zero.
	Timeout time.Duration
	// Header is added to each request.
	Header map[string]string
	// Dial, if set, makes the connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS, if set, replaces the system's trusted certificates.
	TLS *tls.Config
	// OnRetry, if set, hears why an attempt failed and how long the pause is.
	OnRetry func(err error, pause time.Duration)
}

// Get returns at most limit bytes from a URL, unchecked. If the server has no
// such object, the error matches fs.ErrNotExist; if it denies access,
// fs.ErrPermission.
func (c *Client) Get(ctx context.Context, url string, limit int64) ([]byte, error) {
	answer, err := c.Poll(ctx, url, "", limit)
	return answer.Body, err
}

type target struct {
	url, etag string
	limit     int64
	// privateOnly is set where nothing but the network vouches for the object.
	privateOnly bool
}

func (c *Client) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, passing("it took longer than %s", timeout))
}

func (c *Client) download(ctx context.Context, t target) (got Answer, err error) {
	var last *failure
	retry := c.retry()
	if c.OnRetry != nil {
		retry.OnRetry = func(pause time.Duration) { c.OnRetry(last, pause) }
	}
	if retry.Do(ctx, func() error {
		if got, err = c.attempt(ctx, t); err == nil {
			return nil
		}
		if last = explain(err, t.url); !last.transient {
			return web.Final(err)
		}
		return err
	}) != nil {
		return Answer{}, last
	}
	return got, nil
}

func (c *Client) retry() web.Retry {
	patience := cmp.Or(c.Patience, defaultPatience)
	if patience < 0 {
		return web.Retry{Attempts: 1}
	}
	return web.Retry{
		Pause: patience / 80, MaxPause: patience / 8, Growth: 2, Jitter: 0.3,
		Patience: patience, AlsoPassing: alsoPassing, MaxRetryAfter: web.Forever,
	}
}

func (c *Client) attempt(ctx context.Context, t target) (Answer, error) {
	if u, err := url.Parse(t.url); err != nil || !isWeb(u) {
		return Answer{}, lasting("it is not an http:// or https:// URL")
	}
	dialer := &dialer{dial: c.Dial, privateOnly: t.privateOnly}
	client := web.Client{
		Transport: web.Direct(dialer.connect, c.TLS), Redirect: checkRedirect, Header: c.header(),
		Stall: cmp.Or(c.Stall, defaultStall), MinProgress: minProgress,
	}
	if t.etag != "" {
		client.Header.Set("If-None-Match", t.etag)
	}
	var got Answer
	err := client.Do(ctx, web.Request{URL: t.url}, func(resp *http.Response) (err error) {
		got.ETag = resp.Header.Get("ETag")
		got.Body, err = web.ReadAll(resp, t.limit)
		return err
	})
	if t.etag != "" && web.Status(err) == http.StatusNotModified {
		got, err = Answer{Unchanged: true, ETag: t.etag}, nil
	}
	if err == nil {
		got.LocalAddr = *dialer.localAddr.Load()
	}
	return got, err
}

func (c *Client) header() http.Header {
	header := http.Header{"User-Agent": {"routerd-bootstrap"}}
	for name, value := range c.Header {
		header.Set(name, value)
	}
	return header
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !hidesPassword(u)
}

// hidesPassword reports whether u may be user:password@host with an unescaped
// slash at the start of the password, which would send the rest of it to "user".
func hidesPassword(u *url.URL) bool {
	return strings.HasSuffix(u.Host, ":") && strings.Contains(u.Path, "@")
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if !isWeb(req.URL) {
		return lasting("the server redirected to something that is not an http:// or https:// URL")
	}
	if err := web.Follow(req, via); err != nil {
		return lasting("%v", err)
	}
	return nil
}
