package media

import (
	"io"
	"strings"
)

// maxChain bounds the clusters of one file: 2 GiB with the smallest clusters.
const maxChain = 1 << 22

// clusters is the allocation table and data area that FAT and exFAT share.
type clusters struct {
	disk        io.ReaderAt
	total       int64 // bytes in the filesystem
	table, data int64 // byte offsets
	clusterSize int64
	count       int64
	bits        int64  // in a table entry
	mask        uint32 // the bits of an entry that count
}

func (c *clusters) size() int64 { return c.total }

func (c *clusters) alike(stored, wanted string) bool { return strings.EqualFold(stored, wanted) }

func (c *clusters) extents(e *entry) ([]extent, error) {
	need := (e.size-1)/c.clusterSize + 1
	if e.size < 0 || need > c.count || !c.valid(e.start) {
		return nil, corrupt("a file lies outside the volume")
	}
	if e.contiguous {
		if !c.valid(e.start + need - 1) {
			return nil, corrupt("a file lies outside the volume")
		}
		return []extent{{c.offset(e.start), e.size}}, nil
	}
	extents, n, err := c.chain(e.start, min(need, maxChain))
	if err == nil && n < need {
		err = corrupt("a file is shorter than its folder says")
	}
	return extents, err
}

// Clusters are numbered from 2.
func (c *clusters) valid(cluster int64) bool   { return cluster >= 2 && cluster < c.count+2 }
func (c *clusters) offset(cluster int64) int64 { return c.data + (cluster-2)*c.clusterSize }

// chain follows the table from a cluster to the chain's end, which must come
// within limit clusters: that is how a loop shows.
func (c *clusters) chain(cluster, limit int64) (extents []extent, n int64, err error) {
	for ; cluster < int64(c.mask)-7; n++ {
		if !c.valid(cluster) || n == limit {
			return nil, 0, corrupt("a chain of clusters is broken")
		}
		extents = appendExtent(extents, extent{c.offset(cluster), c.clusterSize})
		if cluster, err = c.next(cluster); err != nil {
			return nil, 0, err
		}
	}
	return extents, n, nil
}

func (c *clusters) next(cluster int64) (int64, error) {
	var field [4]byte
	bit := cluster * c.bits
	err := readFull(c.disk, field[:], c.table+bit/8)
	return int64(le.Uint32(field[:]) >> (bit % 8) & c.mask), err
}

// readDirectory returns a directory's records.
func (c *clusters) readDirectory(dir *entry) ([]byte, error) {
	extents, size := []extent{{c.offset(dir.start), dir.size}}, dir.size
	if !dir.contiguous {
		chain, n, err := c.chain(dir.start, max(maxDirectorySize/c.clusterSize, 1))
		if err != nil {
			return nil, err
		}
		// One cluster of a large exFAT volume can itself pass the limit.
		extents, size = chain, min(n*c.clusterSize, maxDirectorySize)
	}
	if !c.valid(dir.start) || size <= 0 || size > maxDirectorySize {
		return nil, corrupt("a folder lies outside the volume")
	}
	return readAt(extentReader{c.disk, extents}, 0, size/recordSize*recordSize)
}

// recordSize is the size of a directory record in FAT and exFAT.
const recordSize = 32
