// Package web is the HTTP client of both the build host and the node. A Client
// makes one attempt, and a Retry repeats attempts, of one request or several.
//
// No error repeats the request's URL, which may hold a password or a signature.
package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"
)

const maxHeaderBytes = 256 << 10

// Client makes requests. The zero value uses no proxy, follows no redirect and
// waits for as long as the context lets it.
type Client struct {
	// Transport is Direct(nil, nil) if nil.
	Transport http.RoundTripper
	// Redirect, if set, follows the redirects for which it returns nil.
	// Without it a redirect is a StatusError.
	Redirect func(next *http.Request, via []*http.Request) error
	// Header is added to each request.
	Header http.Header
	// Timeout, if set, bounds a request and the reading of its answer.
	Timeout time.Duration
	// Stall, if set, ends a request in which nothing, or less than MinProgress
	// bytes, arrives for this long.
	Stall       time.Duration
	MinProgress int
}

// Request is what to ask. Its Method is GET if empty.
type Request struct {
	Method, URL string
	Body        []byte
	// Range, if set, asks for that part alone. A server may send the whole instead.
	Range Range
}

// Direct returns a transport that uses no proxy and keeps no connection, as a
// node's network changes under it. Either argument may be nil.
func Direct(dial func(ctx context.Context, network, address string) (net.Conn, error), trust *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:            dial,
		TLSClientConfig:        trust,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// Digests cover the object as stored, whatever its Content-Encoding.
		DisableCompression: true,
	}
}

// Follow is a Redirect for a node: it follows ten, and none away from HTTPS.
func Follow(next *http.Request, via []*http.Request) error {
	const most = 10
	// The referrer would hand a presigned URL's query to the next server.
	next.Header.Del("Referer")
	switch {
	case len(via) > most:
		return Final(fmt.Errorf("the server redirected more than %d times", most))
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return Final(errors.New("the server redirected from HTTPS to HTTP"))
	}
	return nil
}

// Do makes one request, and hands a 200 to use, or a 206 that holds the request's
// Range. A 206 of another range is ErrWrongRange, and any other answer a *StatusError.
func (c Client) Do(ctx context.Context, r Request, use func(*http.Response) error) error {
	ctx, arrived, stop := c.watch(ctx)
	defer stop()
	resp, err := c.send(ctx, r)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer resp.Body.Close()
	if err := r.accept(resp); err != nil {
		return err
	}
	resp.Body = watchedBody{resp.Body, arrived}
	if err := use(resp); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (r Request) accept(resp *http.Response) error {
	switch {
	case resp.StatusCode == http.StatusOK:
		return nil
	case resp.StatusCode != http.StatusPartialContent || r.Range.Length == 0:
		return statusError(resp)
	case !r.Range.heldBy(resp):
		return Final(ErrWrongRange)
	}
	return nil
}

// Post sends a JSON document once, and succeeds on any 2xx.
func (c Client) Post(ctx context.Context, address string, document []byte) error {
	header := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(header, c.Header)
	// A redirected POST would arrive as a GET without the document.
	c.Header, c.Redirect = header, nil
	err := c.Do(ctx, Request{Method: http.MethodPost, URL: address, Body: document}, func(*http.Response) error { return nil })
	if Status(err)/100 == 2 {
		return nil
	}
	return err
}

func (c Client) send(ctx context.Context, r Request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, Final(ErrBadURL)
	}
	maps.Copy(req.Header, c.Header)
	if r.Range.Length > 0 {
		req.Header.Set("Range", r.Range.header())
	}
	client := http.Client{Transport: c.Transport, CheckRedirect: c.Redirect}
	if c.Transport == nil {
		client.Transport = Direct(nil, nil)
	}
	if c.Redirect == nil {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	resp, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return resp, err
}

// watch returns a context that Timeout and Stall end. arrived counts bytes against the latter.
func (c Client) watch(parent context.Context) (ctx context.Context, arrived func(n int), stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	alarm := func(limit time.Duration, reason string) *time.Timer {
		return time.AfterFunc(cmp.Or(limit, Forever), func() { cancel(SlowError(fmt.Sprintf(reason, limit))) })
	}
	whole, stall := alarm(c.Timeout, "it took longer than %s"), alarm(c.Stall, "the server stalled or was too slow for %s")
	count := 0
	arrived = func(n int) {
		if count += n; c.Stall > 0 && count >= c.MinProgress {
			count = 0
			stall.Reset(c.Stall)
		}
	}
	return ctx, arrived, func() { whole.Stop(); stall.Stop(); cancel(nil) }
}
