package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

var errReplaced = errors.New("it was replaced on the server")

// whole is how far a download from the first byte to the last has come.
type whole struct {
	edition edition
	written int64
	done    bool
}

// edition tells a file from the one that replaces it. Not every server knows If-Range.
type edition struct {
	etag, modified string
	// size is -1 if unknown.
	size int64
}

func editionOf(resp *http.Response) edition {
	return edition{resp.Header.Get("ETag"), resp.Header.Get("Last-Modified"), web.FileSize(resp)}
}

func (e edition) continues(first edition) bool {
	if first.size < 0 {
		first.size = e.size
	}
	return e == first
}

// fetchWhole downloads the image without an index.
func (t *transfer) fetchWhole(ctx context.Context) error {
	t.whole, t.reached = whole{}, 0
	return t.persist(ctx, func() bool { return t.whole.done }, func() error {
		r := web.Request{URL: t.URL}
		if t.whole.written > 0 {
			// The byte past Capacity tells an image that is too big.
			r.Range = web.Range{Offset: t.whole.written, Length: t.Capacity + 1 - t.whole.written}
		}
		err := t.get(ctx, r, t.readWhole)
		if refusedRange(err) || errors.Is(err, errReplaced) {
			t.whole = whole{}
			// Not wrapped, or Retry would take it for final. The next attempt starts over.
			return fmt.Errorf("cannot resume: %s", err.Error())
		}
		return err
	})
}

// readWhole stores a 200, or a 206 that goes on where the last answer broke off.
func (t *transfer) readWhole(resp *http.Response) error {
	e := editionOf(resp)
	if resp.StatusCode == http.StatusOK {
		t.whole = whole{}
	} else if !e.continues(t.whole.edition) {
		return errReplaced
	}
	t.whole.edition = e
	if err := t.fit(e.size); err != nil {
		return err
	}
	if _, err := io.CopyBuffer(appender{t}, resp.Body, t.buffer); err != nil {
		return err
	}
	if e.size >= 0 && t.whole.written != e.size {
		return fmt.Errorf("the server sent %d bytes of %d", t.whole.written, e.size)
	}
	t.size, t.whole.done = t.whole.written, true
	return nil
}

// appender adds to what a whole download has written.
type appender struct{ *transfer }

func (a appender) Write(p []byte) (int, error) {
	end := a.whole.written + int64(len(p))
	if err := a.fit(end); err != nil {
		return 0, err
	}
	if err := a.store(p, a.whole.written); err != nil {
		return 0, err
	}
	a.whole.written = end
	return len(p), nil
}
