package delta

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

// errNeedsWhole says that the index, or the server's ranges, are of no use.
var errNeedsWhole = errors.New("it must be downloaded whole")

// patch makes the image by its index.
func (t *transfer) patch(ctx context.Context) error {
	x, err := t.fetchIndex(ctx)
	if err != nil {
		return errNeedsWhole
	}
	// The first chunk always comes from the server. It holds the build's ID, in the partition
	// table, and so gives away a stale index even if the node has all of its chunks.
	if err := t.fetchChunks(ctx, x.size, x.chunks[:1]); err != nil || t.whole.done {
		return err
	}
	missing, err := t.reuse(ctx, x.chunks[1:])
	if err != nil {
		return err
	}
	if err := t.fetchChunks(ctx, x.size, missing); err != nil || t.whole.done {
		return err
	}
	t.size = x.size
	return nil
}

func (t *transfer) fetchIndex(ctx context.Context) (index, error) {
	var file []byte
	err := t.Retry.Do(ctx, func() error {
		err := t.get(ctx, web.Request{URL: Beside(t.URL, Extension)}, func(resp *http.Response) (err error) {
			file, err = web.ReadAll(resp, maxIndexSize)
			return err
		})
		// Retry may wait for an image to appear, but an index need never do so.
		if status := web.Status(err); status == http.StatusNotFound || status == http.StatusForbidden {
			return web.Final(err)
		}
		return err
	})
	if err != nil {
		return index{}, err
	}
	return parseIndex(file)
}

// fetchChunks downloads chunks, which are in order, of an image of size bytes.
// If the server ignores ranges, it takes the whole image instead.
func (t *transfer) fetchChunks(ctx context.Context, size int64, chunks []chunk) error {
	err := t.persist(ctx, func() bool { return len(chunks) == 0 || t.whole.done }, func() error {
		run := adjacent(chunks)
		part := web.Range{Offset: run[0].offset, Length: run[len(run)-1].end() - run[0].offset}
		return t.get(ctx, web.Request{URL: t.URL, Range: part}, func(resp *http.Response) error {
			if err := t.checkSize(resp, size); err != nil {
				return err
			}
			if resp.StatusCode == http.StatusOK {
				return t.readWhole(resp)
			}
			n, err := t.readChunks(resp.Body, run)
			chunks = chunks[n:]
			return err
		})
	})
	if refusedRange(err) {
		return errNeedsWhole
	}
	return err
}

// checkSize compares the size in the index with the server's, which has the last word.
func (t *transfer) checkSize(resp *http.Response, indexed int64) error {
	switch size := web.FileSize(resp); {
	case size < 0 || size == indexed:
		return t.fit(indexed)
	case resp.StatusCode == http.StatusOK:
		// The whole image is on its way already.
		return nil
	}
	return web.Final(errNeedsWhole)
}

// readChunks returns how many chunks it has stored.
func (t *transfer) readChunks(body io.Reader, run []chunk) (int, error) {
	for n, c := range run {
		data := t.buffer[:c.size]
		if _, err := io.ReadFull(body, data); err != nil {
			return n, err
		}
		if !c.matches(data) {
			return n, web.Final(errNeedsWhole)
		}
		if err := t.store(data, c.offset); err != nil {
			return n, err
		}
	}
	return len(run), nil
}

// adjacent returns the chunks before the first gap. Even the smallest gap costs more bytes than a request.
func adjacent(chunks []chunk) []chunk {
	n := 1
	for n < len(chunks) && chunks[n].offset == chunks[n-1].end() {
		n++
	}
	return chunks[:n]
}

func refusedRange(err error) bool {
	return errors.Is(err, web.ErrWrongRange) || web.Status(err) == http.StatusRequestedRangeNotSatisfiable
}
