package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// An index is, with its numbers in big-endian order:
//
//	magic, version (1 byte), the image's size (8)
//	for each chunk: its size less one (2), its xxhash (8)
//	the xxhash of all that (8)
const (
	magic       = "RDCHUNK"
	version     = 1
	headerSize  = len(magic) + 1 + 8
	entrySize   = 2 + 8
	trailerSize = 8
	// maxIndexSize bounds a node's memory. It is enough for an image of about 3 GB.
	maxIndexSize = 1 << 20
)

// Indexer makes the index of the image that is written to it. The zero value is ready to use.
type Indexer struct {
	size    uint64
	entries []byte
	// cutter and sum are of the chunk that has not ended yet.
	cutter cutter
	sum    xxhash.Digest
}

// Write never fails.
func (x *Indexer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if x.cutter.size == 0 {
			x.sum.Reset()
		}
		n, ended := x.cutter.take(rest)
		_, _ = x.sum.Write(rest[:n])
		if rest = rest[n:]; ended {
			x.entries, x.cutter = x.appendEntry(x.entries), cutter{}
		}
	}
	x.size += uint64(len(p))
	return len(p), nil
}

// Index returns the index of all that was written so far.
func (x *Indexer) Index() []byte {
	file := binary.BigEndian.AppendUint64(append([]byte(magic), version), x.size)
	file = append(file, x.entries...)
	if x.cutter.size > 0 {
		file = x.appendEntry(file)
	}
	return binary.BigEndian.AppendUint64(file, xxhash.Sum64(file))
}

func (x *Indexer) appendEntry(to []byte) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(x.cutter.size-1))
	return binary.BigEndian.AppendUint64(to, x.sum.Sum64())
}

// index has at least one chunk. They are in order and cover the image.
type index struct {
	size   int64
	chunks []chunk
}

type chunk struct {
	offset, size int64
	sum          uint64
}

func (c chunk) end() int64 { return c.offset + c.size }

func (c chunk) matches(data []byte) bool {
	return int64(len(data)) == c.size && xxhash.Sum64(data) == c.sum
}

func parseIndex(file []byte) (index, error) {
	if len(file) < headerSize+trailerSize || !bytes.HasPrefix(file, []byte(magic)) {
		return index{}, errors.New("it is not an index")
	}
	if got := file[len(magic)]; got != version {
		return index{}, fmt.Errorf("its version is %d, not %d", got, version)
	}
	body, trailer := file[:len(file)-trailerSize], file[len(file)-trailerSize:]
	if xxhash.Sum64(body) != binary.BigEndian.Uint64(trailer) {
		return index{}, errors.New("its checksum is wrong")
	}
	x, err := parseEntries(body[headerSize:])
	if err != nil {
		return index{}, err
	}
	if size := binary.BigEndian.Uint64(body[len(magic)+1:]); size != uint64(x.size) {
		return index{}, fmt.Errorf("its chunks add up to %d bytes, not %d", x.size, size)
	}
	return x, nil
}

func parseEntries(entries []byte) (index, error) {
	if len(entries) == 0 || len(entries)%entrySize != 0 {
		return index{}, errors.New("its list of chunks is empty or cut")
	}
	x := index{chunks: make([]chunk, 0, len(entries)/entrySize)}
	for ; len(entries) > 0; entries = entries[entrySize:] {
		c := chunk{offset: x.size, size: int64(binary.BigEndian.Uint16(entries)) + 1, sum: binary.BigEndian.Uint64(entries[2:])}
		// Tiny chunks would cost a request each.
		if c.size < minChunk && len(entries) > entrySize {
			return index{}, fmt.Errorf("the chunk at %d is too small", c.offset)
		}
		x.chunks, x.size = append(x.chunks, c), c.end()
	}
	return x, nil
}
