package mkfs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"slices"
)

// MinExt4Size is the smallest ext4 with room for a journal and some files.
const MinExt4Size = 16 << 20

// Ext4Options describes an ext4 filesystem.
type Ext4Options struct {
	Label string
	// Size is in bytes. Zero means as much as Files need.
	Size int64
	// ID decides the UUID. Disks that one machine may see together should differ in it.
	ID string
	// Files belong to root, and only root can read them.
	Files Files
}

const (
	groupBlocks    = 8 * sparseBlock
	inodeSize      = 256
	descriptorSize = 64
	// maxInodes fill a group's share, at one for each 16 KiB.
	maxInodes = groupBlocks / 4
)

// ext4 is a filesystem in the making, with the features that Ext4On asks for. Each group
// starts with its own tables, and has its used blocks in one run from there.
type ext4 struct {
	*Sparse
	uuid []byte
	// total counts blocks, and inodes those of one group.
	total, inodes int
	// table is the length of the group descriptors in blocks, and spare the room for them to grow.
	table, spare int
	groups       []group
}

type group struct{ start, size, used, inodes, dirs int }

// Ext4 returns an ext4 filesystem with a journal, which a kernel can grow while it is mounted.
func Ext4(opts Ext4Options) (*Sparse, error) {
	dirs, err := opts.Files.tree()
	if err != nil {
		return nil, err
	}
	needed := int64(MinExt4Size)
	for _, dir := range dirs {
		for _, child := range dir.children {
			needed += int64(len(child.data))*5/4 + 16<<10
		}
	}
	if opts.Size = cmp.Or(opts.Size, (needed>>20+1)<<20); opts.Size < MinExt4Size || opts.Size > 1<<40 {
		return nil, fmt.Errorf("cannot make an ext4 disk of %d bytes: the least is %dM, and the most 1T", opts.Size, MinExt4Size>>20)
	}
	sum := sha256.Sum256([]byte(opts.Label + "\x00" + opts.ID))
	e := &ext4{Sparse: newSparse(opts.Size), uuid: sum[:16]}
	e.layOut()
	journal, err := e.fill(dirs)
	if err != nil {
		return nil, fmt.Errorf("cannot make an ext4 disk of %d bytes: %w", opts.Size, err)
	}
	e.finish(opts.Label, journal)
	return e.Sparse, nil
}

func (e *ext4) layOut() {
	// A last group that could hold little but its tables is left out.
	if e.total = int(e.Size / sparseBlock); e.total > groupBlocks && e.total%groupBlocks < 2048 {
		e.total -= e.total % groupBlocks
	}
	count := blocks(e.total, groupBlocks)
	e.inodes, e.table = min(maxInodes, e.total/4)&^15, blocks(count*descriptorSize, sparseBlock)
	e.spare = min(1024, blocks(blocks(min(e.total*1024, 1<<32), groupBlocks)*descriptorSize, sparseBlock)-e.table)
	for g := range count {
		start := g * groupBlocks
		e.groups = append(e.groups, group{start: start, size: min(groupBlocks, e.total-start), used: e.head(g) + 2 + e.inodes*inodeSize/sparseBlock})
	}
}

// head is how many blocks come before a group's two bitmaps and its inodes.
func (e *ext4) head(g int) int {
	for _, base := range []int{3, 5, 7} {
		power := 1
		for power < g {
			power *= base
		}
		if g == 0 || power == g {
			return 1 + e.table + e.spare
		}
	}
	return 0
}

// checksum is CRC-32C without its usual inversions, going on from seed.
func checksum(seed uint32, parts ...[]byte) uint32 {
	return ^crc32.Update(^seed, crc32.MakeTable(crc32.Castagnoli), slices.Concat(parts...))
}

func (e *ext4) seed() uint32 { return checksum(^uint32(0), e.uuid) }

// fields are the numbers of a record, by their offsets.
type fields map[int]int

func (f fields) put32(record []byte) {
	for offset, value := range f {
		le.PutUint32(record[offset:], uint32(value))
	}
}

func (f fields) put16(record []byte) {
	for offset, value := range f {
		le.PutUint16(record[offset:], uint16(value))
	}
}

// bitmap marks the first used bits, and those past the end of what it describes.
func bitmap(used, end int) []byte {
	bits := slices.Repeat([]byte{0xff}, sparseBlock)
	for i := used; i < end; i++ {
		bits[i/8] &^= 1 << (i % 8)
	}
	return bits
}

// describe writes the bitmaps of a group that needs them, and returns its descriptor.
func (e *ext4) describe(g int) []byte {
	const inodesUnused, blocksUnused = 1, 2
	record, group, flags := make([]byte, descriptorSize), e.groups[g], inodesUnused|blocksUnused
	at := group.start + e.head(g)
	if group.inodes > 0 {
		bits := bitmap(group.inodes, e.inodes)
		sum := int(checksum(e.seed(), bits[:e.inodes/8]))
		fields{0x1a: sum, 0x3a: sum >> 16}.put16(record)
		e.write(at+1, bits)
		flags &^= inodesUnused
	}
	if group.start+group.used > at+2+e.inodes*inodeSize/sparseBlock || g == len(e.groups)-1 {
		bits := bitmap(group.used, group.size)
		sum := int(checksum(e.seed(), bits))
		fields{0x18: sum, 0x38: sum >> 16}.put16(record)
		e.write(at, bits)
		flags &^= blocksUnused
	}
	fields{0: at, 4: at + 1, 8: at + 2}.put32(record)
	fields{0xc: group.size - group.used, 0xe: e.inodes - group.inodes, 0x10: group.dirs, 0x12: flags, 0x1c: e.inodes - group.inodes}.put16(record)
	fields{0x1e: int(checksum(e.seed(), le.AppendUint32(nil, uint32(g)), record))}.put16(record)
	return record
}

// finish writes the descriptors and the superblock, with their copies.
func (e *ext4) finish(label string, journal []byte) {
	var table []byte
	freeBlocks, freeInodes, now := 0, 0, int(stamp.Unix())
	for g, group := range e.groups {
		table = append(table, e.describe(g)...)
		freeBlocks, freeInodes = freeBlocks+group.size-group.used, freeInodes+e.inodes-group.inodes
	}
	const (
		compatible   = 0x3c  // has_journal, ext_attr, resize_inode, dir_index
		incompatible = 0x2c2 // filetype, extent, 64bit, flex_bg
		readOnly     = 0x46b // sparse_super, large_file, huge_file, dir_nlink, extra_isize, metadata_csum
	)
	super := make([]byte, 1024)
	fields{
		0: e.inodes * len(e.groups), 4: e.total, 0xc: freeBlocks, 0x10: freeInodes, 0x18: 2, 0x1c: 2, 0x20: groupBlocks, 0x24: groupBlocks, 0x28: e.inodes,
		0x30: now, 0x40: now, 0x108: now, 0x4c: 1, 0x54: lostInode, 0x5c: compatible, 0x60: incompatible, 0x64: readOnly, 0xe0: journalInode,
		0x100: 0xc, // user_xattr and acl
		0x160: 1,   // Names are hashed as signed bytes.
	}.put32(super)
	fields{0x36: 0xffff, 0x38: 0xef53, 0x3a: 1, 0x3c: 1, 0x58: inodeSize, 0xce: e.spare, 0xfe: descriptorSize, 0x15c: extraSize, 0x15e: extraSize}.put16(super)
	super[0xfc], super[0xfd], super[0x175] = 1, 1, 1 // half MD4, a copy of the journal's inode, CRC-32C
	copy(super[0x68:], e.uuid)
	copy(super[0xec:], e.uuid)
	copy(super[0x78:0x88], label)
	copy(super[0x10c:], slices.Concat(journal[0x28:0x64], make([]byte, 4), journal[4:8]))
	for g, group := range e.groups {
		if e.head(g) > 0 {
			fields{0x5a: g}.put16(super)
			le.PutUint32(super[0x3fc:], checksum(^uint32(0), super[:0x3fc]))
			// The first follows the room for a boot sector.
			e.write(group.start, append(make([]byte, 1024*max(0, 1-g)), super...))
			e.write(group.start+1, table)
		}
	}
}
