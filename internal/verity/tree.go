// Package verity makes the hash trees of dm-verity, and has the kernel read through them.
//
// A tree is in veritysetup's format 1, with SHA-256, blocks of 4 KiB and no salt.
package verity

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Block is the size of a block, of data and of the tree.
const Block = 4096

// Tree returns the hash file of data, which must be whole blocks, and its root hash in hex.
func Tree(data io.Reader) (file []byte, root string, err error) {
	var level []byte
	buffer := make([]byte, 256*Block)
	for err == nil {
		var n int
		if n, err = io.ReadFull(data, buffer); n%Block != 0 {
			return nil, "", errors.New("cannot make a hash tree: the data is not whole blocks")
		}
		level = appendSums(level, buffer[:n])
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, "", fmt.Errorf("cannot make a hash tree: %w", err)
	}
	blocks := len(level) / sha256.Size
	for len(level) > sha256.Size {
		level = append(level, make([]byte, -len(level)&(Block-1))...)
		file, level = slices.Concat(level, file), appendSums(nil, level)
	}
	return slices.Concat(superblock(blocks, level), file), hex.EncodeToString(level), nil
}

func appendSums(sums, blocks []byte) []byte {
	for block := range slices.Chunk(blocks, Block) {
		sum := sha256.Sum256(block)
		sums = append(sums, sum[:]...)
	}
	return sums
}

// superblock is for veritysetup. The kernel is told the same in its table.
func superblock(blocks int, root []byte) []byte {
	b, le := make([]byte, Block), binary.LittleEndian
	copy(b, "verity")
	le.PutUint32(b[8:], 1)  // version
	le.PutUint32(b[12:], 1) // hash type
	copy(b[16:32], root)    // UUID
	copy(b[32:], "sha256")
	le.PutUint32(b[64:], Block)
	le.PutUint32(b[68:], Block)
	le.PutUint64(b[72:], uint64(blocks))
	return b
}
