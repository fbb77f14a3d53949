package delta

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// noise returns bytes that the seed decides. ChaCha8's output is the same in every version of Go.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func indexOf(image []byte) []byte {
	var x Indexer
	_, _ = x.Write(image)
	return x.Index()
}

func chunksOf(t *testing.T, image []byte) []chunk {
	t.Helper()
	x, err := parseIndex(indexOf(image))
	if err != nil {
		t.Fatal(err)
	}
	return x.chunks
}

// seal ends an index with its checksum.
func seal(body []byte) []byte {
	return binary.BigEndian.AppendUint64(slices.Clone(body), xxhash.Sum64(body))
}

// forge returns an index with a right checksum, whatever it claims.
func forge(version byte, size uint64, chunkSizes ...int) []byte {
	body := binary.BigEndian.AppendUint64(append([]byte(magic), version), size)
	for _, n := range chunkSizes {
		body = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(body, uint16(n-1)), 0)
	}
	return seal(body)
}

// Nodes in the field cut and read as this does. If it fails, the index needs a new version.
func TestTheFormatIsPinned(t *testing.T) {
	image := slices.Concat(noise(1, 300_000), make([]byte, 150_000), noise(2, 100_000))
	var sizes []int64
	for _, c := range chunksOf(t, image) {
		sizes = append(sizes, c.size)
	}
	want := []int64{39867, 22487, 18402, 32401, 24673, 23451, 21659, 42649, 24672, 43977, 65536, 65536, 51757, 21692, 24351, 25185, 1705}
	if diff := cmp.Diff(want, sizes); diff != "" {
		t.Errorf("the chunks' sizes differ (-want +got):\n%s", diff)
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(indexOf(image))); got != "a915062a8518d3a491d8ef46ff68353b9b1921fd9b3b63ba9bbd8a070e66cf0d" {
		t.Errorf("the index's SHA-256 is %s", got)
	}
}

func TestTheIndexIsTheSameHoweverTheWritesAreSplit(t *testing.T) {
	image := slices.Concat(noise(1, 400_000), make([]byte, 2*maxChunk))
	for _, size := range []int{1, 3, 7, 4096, minChunk, minChunk + 1, maxChunk, 100_000} {
		var x Indexer
		for part := range slices.Chunk(image, size) {
			if n, err := x.Write(part); n != len(part) || err != nil {
				t.Fatalf("a write of %d bytes gave %d, %v", len(part), n, err)
			}
			if size >= 4096 {
				x.Index() // must not disturb the rest
			}
		}
		if !bytes.Equal(x.Index(), indexOf(image)) {
			t.Errorf("writes of %d bytes give another index", size)
		}
	}
}

func TestChunksCoverTheImage(t *testing.T) {
	for _, image := range [][]byte{{1}, noise(1, minChunk), make([]byte, maxChunk), make([]byte, maxChunk+1), noise(1, 1<<20)} {
		rest := image
		for _, c := range chunksOf(t, image) {
			if !c.matches(rest[:c.size]) {
				t.Errorf("the chunk at %d of %d does not match", c.offset, len(image))
			}
			rest = rest[c.size:]
		}
		if len(rest) > 0 {
			t.Errorf("%d bytes of %d are in no chunk", len(rest), len(image))
		}
	}
}

func TestABadIndexIsRefused(t *testing.T) {
	good := indexOf(noise(1, 200_000))
	for _, c := range []struct {
		file   []byte
		reason string
	}{
		{nil, "not an index"},
		{good[:headerSize], "not an index"},
		{[]byte("<!doctype html><title>Sign in</title>"), "not an index"},
		{forge(2, 1, 1), "its version is 2, not 1"},
		{good[:len(good)-entrySize], "checksum is wrong"},
		{flipped(good, 20), "checksum is wrong"},
		{indexOf(nil), "empty or cut"},
		{seal(good[:headerSize+entrySize+1]), "empty or cut"},
		{forge(1, 1<<63, maxChunk), "add up to 65536 bytes, not 9223372036854775808"},
		{forge(1, minChunk+2, minChunk, 1, 1), "the chunk at 16384 is too small"},
	} {
		_, err := parseIndex(c.file)
		testenv.WantError(t, err, c.reason)
	}
}

func FuzzParseIndex(f *testing.F) {
	for _, file := range [][]byte{indexOf(nil), indexOf(noise(1, 100_000)), forge(1, maxChunk+1, maxChunk, 1)} {
		f.Add(file[:len(file)-trailerSize])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// Unsealed, hardly any input would get past the checksum.
		for _, file := range [][]byte{body, seal(body)} {
			x, err := parseIndex(file)
			if err != nil {
				continue
			}
			var end int64
			for _, c := range x.chunks {
				if c.offset != end || c.size < 1 || c.size > maxChunk {
					t.Fatalf("the chunk %+v follows byte %d", c, end)
				}
				end = c.end()
			}
			if end == 0 || end != x.size || cap(x.chunks) > len(file)/entrySize {
				t.Fatalf("%d bytes gave %d chunks, which end at %d of %d", len(file), cap(x.chunks), end, x.size)
			}
		}
	})
}

func BenchmarkIndexer(b *testing.B) {
	image := noise(1, 8<<20)
	b.SetBytes(int64(len(image)))
	for b.Loop() {
		indexOf(image)
	}
}
