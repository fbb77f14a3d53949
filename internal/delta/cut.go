package delta

import "github.com/cespare/xxhash/v2"

// These and gear decide where chunks end. A node must cut its own image as the
// builder cut the new one, so a change to any of them needs a new version of the index.
const (
	minChunk = 16 << 10
	maxChunk = 64 << 10
	// A chunk ends where the hash is below this: at one byte in 16 Ki.
	threshold = 1 << (64 - 14)
)

var gear = func() (table [256]uint64) {
	for b := range table {
		table[b] = xxhash.Sum64([]byte{byte(b)})
	}
	return table
}()

// cutter finds the end of one chunk by a gear hash, which depends on the last 64
// bytes alone. So content that has moved is soon cut at the same places again.
type cutter struct {
	size int
	hash uint64
}

// take returns how many bytes of p belong to the chunk, and whether they end it.
func (c *cutter) take(p []byte) (n int, ended bool) {
	p = p[:min(len(p), maxChunk-c.size)]
	// No chunk ends early, which spares half of the hashing.
	skipped := min(len(p), max(0, minChunk-c.size))
	n, c.hash, ended = roll(c.hash, p[skipped:])
	c.size += skipped + n
	return skipped + n, ended || c.size == maxChunk
}

// roll hashes p up to the first byte that ends a chunk.
func roll(hash uint64, p []byte) (n int, last uint64, ended bool) {
	table := &gear
	// Four bytes a turn are much faster than one. The second loop finds the very byte.
	for ; n < len(p)-3; n += 4 {
		h1 := hash<<1 + table[p[n]]
		h2 := h1<<1 + table[p[n+1]]
		h3 := h2<<1 + table[p[n+2]]
		h4 := h3<<1 + table[p[n+3]]
		if h1 < threshold || h2 < threshold || h3 < threshold || h4 < threshold {
			break
		}
		hash = h4
	}
	for ; n < len(p); n++ {
		if hash = hash<<1 + table[p[n]]; hash < threshold {
			return n + 1, hash, true
		}
	}
	return n, hash, false
}
