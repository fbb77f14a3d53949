package delta

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// reuse finds chunks on the node, and returns those that are still missing, in order.
// What cannot be read counts as missing: a worn disk is no reason not to upgrade.
func (t *transfer) reuse(ctx context.Context, chunks []chunk) ([]chunk, error) {
	missing := slices.DeleteFunc(chunks, func(c chunk) bool { return ctx.Err() == nil && t.inPlace(c) })
	// A sorted list takes a fraction of a map's memory.
	slices.SortFunc(missing, func(a, b chunk) int { return cmp.Compare(a.sum, b.sum) })
	for _, image := range t.Have {
		var err error
		if missing, err = t.copyFrom(ctx, image, missing); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(missing, func(a, b chunk) int { return cmp.Compare(a.offset, b.offset) })
	return missing, ctx.Err()
}

func (t *transfer) inPlace(c chunk) bool {
	n, _ := t.To.ReadAt(t.buffer[:c.size], c.offset)
	return c.matches(t.buffer[:n])
}

// copyFrom cuts image into chunks and copies the wanted ones, which are sorted by sum. It returns the rest.
func (t *transfer) copyFrom(ctx context.Context, image *io.SectionReader, wanted []chunk) ([]chunk, error) {
	// A reader of our own leaves the caller's position alone.
	r := bufio.NewReaderSize(io.NewSectionReader(image, 0, image.Size()), 16*maxChunk)
	for left := len(wanted); left > 0 && ctx.Err() == nil; {
		data, _ := r.Peek(maxChunk)
		if len(data) == 0 {
			break
		}
		n, _ := new(cutter).take(data)
		copies, err := t.place(data[:n], wanted)
		if err != nil {
			return nil, err
		}
		left -= copies
		_, _ = r.Discard(n)
	}
	return slices.DeleteFunc(wanted, func(c chunk) bool { return c.size == 0 }), nil
}

// place writes data wherever it is wanted, marks those chunks by a size of 0, and counts them.
func (t *transfer) place(data []byte, wanted []chunk) (copies int, err error) {
	sum := xxhash.Sum64(data)
	i, _ := slices.BinarySearchFunc(wanted, sum, func(c chunk, sum uint64) int { return cmp.Compare(c.sum, sum) })
	for ; i < len(wanted) && wanted[i].sum == sum && wanted[i].size == int64(len(data)); i++ {
		if err := t.write(data, wanted[i].offset); err != nil {
			return copies, err
		}
		wanted[i].size = 0
		copies++
	}
	return copies, nil
}
