package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	defaultPatience = 20 * time.Second
	defaultStall    = 15 * time.Second
	defaultTimeout  = 2 * time.Minute
	// minProgress is how much must arrive in each Stall period.
	minProgress    = 16 << 10
	maxRedirects   = 10
	maxHeaderBytes = 256 << 10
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
	ctx, cancel := c.limit(ctx)
	defer cancel()
	object, err := c.download(ctx, target{url: url, limit: limit})
	return object.body, err
}

type target struct {
	url   string
	limit int64
	// privateOnly is set where nothing but the network vouches for the object.
	privateOnly bool
}

type object struct {
	body      []byte
	localAddr netip.Addr
}

func (c *Client) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, passing("it took longer than %s", timeout))
}

func (c *Client) download(ctx context.Context, t target) (object, error) {
	patience := cmp.Or(c.Patience, defaultPatience)
	pauses := &backoff.ExponentialBackOff{InitialInterval: patience / 80, MaxInterval: patience / 8, Multiplier: 2, RandomizationFactor: 0.3}
	var last *failure
	got, err := backoff.Retry(ctx, func() (object, error) {
		got, err := c.attempt(ctx, t)
		if err == nil {
			return got, nil
		}
		last = explain(err, t.url)
		switch {
		case !last.transient || patience < 0:
			return got, backoff.Permanent(last)
		case last.retryAfter > 0:
			return got, &backoff.RetryAfterError{Duration: last.retryAfter}
		}
		return got, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience), backoff.WithNotify(func(_ error, pause time.Duration) {
		if c.OnRetry != nil {
			c.OnRetry(last, pause)
		}
	}))
	if err != nil {
		return object{}, last
	}
	return got, nil
}

func (c *Client) attempt(ctx context.Context, t target) (object, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := cmp.Or(c.Stall, defaultStall)
	watchdog := time.AfterFunc(stall, func() { cancel(passing("the server stalled or was too slow for %s", stall)) })
	defer watchdog.Stop()

	dialer := &dialer{dial: c.Dial, privateOnly: t.privateOnly}
	body, err := c.exchange(ctx, t, dialer, func() { watchdog.Reset(stall) })
	if err != nil {
		return object{}, cmp.Or(context.Cause(ctx), err)
	}
	return object{body: body, localAddr: *dialer.localAddr.Load()}, nil
}

func (c *Client) exchange(ctx context.Context, t target, d *dialer, progress func()) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url, nil)
	if err != nil || !isWeb(req.URL) {
		return nil, lasting("it is not an http:// or https:// URL")
	}
	req.Header.Set("User-Agent", "routerd-bootstrap")
	for name, value := range c.Header {
		req.Header.Set(name, value)
	}
	client := http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
		DialContext:            d.connect,
		TLSClientConfig:        c.TLS,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// Digests cover the object as stored, whatever its Content-Encoding.
		DisableCompression: true,
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, badStatus(resp)
	}
	return readBody(resp, t.limit, progress)
}

func readBody(resp *http.Response, limit int64, progress func()) ([]byte, error) {
	if resp.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	body := make([]byte, 0, max(resp.ContentLength, 0))
	chunk := make([]byte, minProgress)
	for counted := 0; ; {
		n, err := resp.Body.Read(chunk)
		if int64(len(body)+n) > limit {
			return nil, tooLarge(limit)
		}
		body = append(body, chunk[:n]...)
		if errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return nil, err
		}
		if len(body)-counted >= minProgress {
			counted = len(body)
			progress()
		}
	}
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !hidesPassword(u)
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	// The referrer would hand a presigned URL's query to the next server.
	req.Header.Del("Referer")
	switch {
	case len(via) > maxRedirects:
		return lasting("the server redirected more than %d times", maxRedirects)
	case !isWeb(req.URL):
		return lasting("the server redirected to something that is not an http:// or https:// URL")
	case via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
		return lasting("the server redirected from HTTPS to HTTP")
	}
	return nil
}

// dialer makes the connections of one attempt, redirects included.
type dialer struct {
	dial        func(ctx context.Context, network, address string) (net.Conn, error)
	privateOnly bool
	// localAddr is our end of the first connection.
	localAddr atomic.Pointer[netip.Addr]
}

// connect judges the peer of the connection itself, since a name can resolve
// differently each time. A literal address is refused without connecting.
func (d *dialer) connect(ctx context.Context, network, address string) (net.Conn, error) {
	if peer := addrOf(address); peer.IsValid() && d.privateOnly && !isPrivate(peer) {
		return nil, needsDigest(peer)
	}
	dial := d.dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if peer := addrOf(conn.RemoteAddr().String()); d.privateOnly && !isPrivate(peer) {
		_ = conn.Close()
		return nil, needsDigest(peer)
	}
	local := addrOf(conn.LocalAddr().String())
	d.localAddr.CompareAndSwap(nil, &local)
	return conn, nil
}

func addrOf(hostPort string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(hostPort)
	return parsed.Addr().Unmap()
}

func isPrivate(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsPrivate() || addr.IsLinkLocalUnicast()
}
