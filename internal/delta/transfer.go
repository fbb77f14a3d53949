package delta

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

// transfer is the state of one Run.
type transfer struct {
	Download
	// buffer holds a chunk.
	buffer     []byte
	downloaded int64
	// size is the image's, once it is all there.
	size int64
	// reached is the furthest place in To that a download has written.
	reached int64
	whole   whole
}

// get makes one request, and counts what use reads.
func (t *transfer) get(ctx context.Context, r web.Request, use func(*http.Response) error) error {
	return t.Client.Do(ctx, r, func(resp *http.Response) error {
		resp.Body = countedBody{resp.Body, &t.downloaded}
		return use(resp)
	})
}

// persist repeats attempt until done. An attempt that broke off after it got a
// chunk further is no failure, or a long download would use up Retry's limits.
func (t *transfer) persist(ctx context.Context, done func() bool, attempt func() error) error {
	for !done() {
		if err := t.Retry.Do(ctx, func() error {
			before := t.reached
			if err := attempt(); web.IsFinal(err) || t.reached-before < minChunk {
				return err
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// store writes data that was downloaded.
func (t *transfer) store(data []byte, offset int64) error {
	t.reached = max(t.reached, offset+int64(len(data)))
	return t.write(data, offset)
}

func (t *transfer) write(data []byte, offset int64) error {
	if _, err := t.To.WriteAt(data, offset); err != nil {
		return web.Final(fmt.Errorf("cannot write at byte %d: %w", offset, err))
	}
	return nil
}

// fit fails if there is no room for size bytes.
func (t *transfer) fit(size int64) error {
	if size > t.Capacity {
		return web.Final(TooBigError{Size: size, Capacity: t.Capacity})
	}
	return nil
}

type countedBody struct {
	io.ReadCloser
	count *int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	*b.count += int64(n)
	return n, err
}
