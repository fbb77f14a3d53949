package mkfs

import (
	"cmp"
	"io"
	"maps"
	"os"
	"slices"
)

const sparseBlock = 4096

// Sparse is a disk that is mostly zeros.
type Sparse struct {
	Size   int64
	blocks map[int][]byte
}

func newSparse(size int64) *Sparse { return &Sparse{size, map[int][]byte{}} }

func (s *Sparse) block(number int) []byte {
	if s.blocks[number] == nil {
		s.blocks[number] = make([]byte, sparseBlock)
	}
	return s.blocks[number]
}

func (s *Sparse) write(number int, data []byte) {
	for part := range slices.Chunk(data, sparseBlock) {
		copy(s.block(number), part)
		number++
	}
}

// WriteOver writes the disk over zeros.
func (s *Sparse) WriteOver(w io.WriterAt) error {
	for _, number := range slices.Sorted(maps.Keys(s.blocks)) {
		if _, err := w.WriteAt(s.blocks[number], int64(number)*sparseBlock); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile replaces the content of the file at path, which may not exist yet.
func (s *Sparse) WriteFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(f.Truncate(s.Size), s.WriteOver(f), f.Close())
}

// QCOW2 returns the disk in version 2 of QEMU's format, which leaves the zeros out.
func (s *Sparse) QCOW2() []byte {
	const (
		bits, cluster = 16, 1 << 16
		// The header is followed by a cluster each of these. One counts the clusters of 2 GiB of file.
		countTable, counts, top = cluster, 2 * cluster, 3 * cluster
		unshared                = 1 << 63
	)
	file := slices.Repeat([]byte{0}, 4*cluster)
	// follow returns the cluster that an entry of a table points to, and adds it if there is none.
	follow := func(entry int) int {
		if be.Uint64(file[entry:]) == 0 {
			be.PutUint64(file[entry:], uint64(len(file))|unshared)
			file = append(file, make([]byte, cluster)...)
		}
		return int(be.Uint64(file[entry:]) &^ unshared)
	}
	for _, number := range slices.Sorted(maps.Keys(s.blocks)) {
		offset := number * sparseBlock
		at := follow(follow(top+offset/cluster/(cluster/8)*8) + offset/cluster%(cluster/8)*8)
		copy(file[at+offset%cluster:], s.blocks[number])
	}
	for i := range len(file) / cluster {
		be.PutUint16(file[counts+2*i:], 1)
	}
	be.PutUint64(file[countTable:], counts)
	copy(file, "QFI\xfb")
	for offset, value := range (fields{4: 2, 20: bits, 36: blocks(int(s.Size), cluster*cluster/8), 44: top, 52: countTable, 56: 1}) {
		be.PutUint32(file[offset:], uint32(value))
	}
	be.PutUint64(file[24:], uint64(s.Size))
	return file
}
