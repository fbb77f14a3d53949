package fetch

import (
	"context"
	"net/netip"
)

// Answer is what Poll heard.
type Answer struct {
	// Unchanged says that the object still has the ETag that was asked about. There is then no Body.
	Unchanged bool
	Body      []byte
	ETag      string
	// LocalAddr is the node's end of the connection to the URL's host.
	LocalAddr netip.Addr
}

// Poll is Get for an object that may not have changed since it had an ETag, which may be empty.
func (c *Client) Poll(ctx context.Context, url, etag string, limit int64) (Answer, error) {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	return c.download(ctx, target{url: url, etag: etag, limit: limit})
}
