package media

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// Features in the superblock's "incompatible" set.
const (
	extNeedsRecovery = 0x0004
	extMetaGroups    = 0x0010
	ext64Bit         = 0x0080
	extInlineData    = 0x8000
	extEncrypted     = 0x10000
)

const (
	extRootInode   = 2
	extUsesExtents = 0x80000 // an inode's flag
	// extMaxMapBlocks bounds the blocks that are read to locate one file.
	extMaxMapBlocks = 1024
)

type ext4 struct {
	disk  io.ReaderAt
	super []byte
}

func (x *ext4) u32(at int) int64       { return int64(le.Uint32(x.super[at:])) }
func (x *ext4) has(bits int64) bool    { return x.u32(96)&bits != 0 }
func (x *ext4) blockSize() int64       { return 1024 << min(x.u32(24), 6) }
func (x *ext4) size() int64            { return max(x.u32(4), 1) * x.blockSize() }
func (x *ext4) alike(_, _ string) bool { return false }

func (x *ext4) root() (*entry, error) {
	switch {
	case x.has(extNeedsRecovery):
		return nil, fmt.Errorf("it was not unmounted cleanly, so run e2fsck on it: %w", errors.ErrUnsupported)
	case x.has(extMetaGroups | extInlineData | extEncrypted):
		return nil, fmt.Errorf("it uses meta_bg, inline_data or encryption, so mount it: %w", errors.ErrUnsupported)
	case x.u32(40) == 0:
		return nil, corrupt("its groups have no inodes")
	}
	return x.entry(".", extRootInode)
}

func (x *ext4) inode(number int64) ([]byte, error) {
	descriptorSize, inodeSize := int64(32), max(int64(le.Uint16(x.super[88:])), 128)
	if x.has(ext64Bit) {
		descriptorSize = int64(le.Uint16(x.super[254:]))
	}
	group, index := (number-1)/x.u32(40), (number-1)%x.u32(40)
	descriptor, err := readAt(x.disk, (x.u32(20)+1)*x.blockSize()+group*descriptorSize, 12)
	if err != nil {
		return nil, err
	}
	return readAt(x.disk, int64(le.Uint32(descriptor[8:]))*x.blockSize()+index*inodeSize, 128)
}

// entry's start is the inode number.
func (x *ext4) entry(name string, number int64) (*entry, error) {
	inode, err := x.inode(number)
	if err != nil {
		return nil, err
	}
	mode := uint32(le.Uint16(inode))
	e := &entry{name: name, start: number, size: int64(le.Uint32(inode[4:])), mode: posixMode(mode, mode&0o170000 == 0o040000)}
	if le.Uint32(inode[108:]) != 0 {
		e.unreadable = errTooLarge
	}
	return e, nil
}

// list reads a hashed directory like any other: its index hides in unused records.
func (x *ext4) list(dir *entry) ([]*entry, error) {
	if dir.size == 0 || dir.size > maxDirectorySize {
		return nil, corrupt("a folder has an impossible size")
	}
	extents, err := x.extents(dir)
	if err != nil {
		return nil, err
	}
	data, err := readAt(extentReader{x.disk, extents}, 0, dir.size)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for len(data) >= 8 {
		number, size, nameEnd := int64(le.Uint32(data)), int(le.Uint16(data[4:])), 8+int(data[6])
		if size < nameEnd || size > len(data) {
			return nil, corrupt("a folder has a malformed record")
		}
		if number != 0 {
			e, err := x.entry(string(data[8:nameEnd]), number)
			if err != nil {
				return nil, err
			}
			entries = append(entries, e)
		}
		data = data[size:]
	}
	return entries, nil
}

func (x *ext4) extents(e *entry) ([]extent, error) {
	inode, err := x.inode(e.start)
	if err != nil {
		return nil, err
	}
	m := &blockMap{fs: x, blocks: (e.size-1)/x.blockSize() + 1}
	if le.Uint32(inode[32:])&extUsesExtents != 0 {
		err = m.addTree(inode[40:100])
	} else {
		err = errors.Join(m.addPointers(inode[40:88], 0), m.addPointers(inode[88:92], 1), m.addPointers(inode[92:96], 2), m.addPointers(inode[96:100], 3))
	}
	m.add(hole, m.blocks-m.done)
	return m.extents, err
}

// blockMap gathers a file's extents, from ext4's tree or ext2's pointers.
type blockMap struct {
	fs           *ext4
	blocks, done int64
	reads        int
	extents      []extent
}

func (m *blockMap) add(block, count int64) {
	if count <= 0 {
		return
	}
	next := extent{hole, count * m.fs.blockSize()}
	if block != hole {
		next.offset = block * m.fs.blockSize()
	}
	m.extents, m.done = appendExtent(m.extents, next), m.done+count
}

func (m *blockMap) read(block uint32) ([]byte, error) {
	if m.reads++; m.reads > extMaxMapBlocks {
		return nil, corrupt("a file's block map does not end")
	}
	return readAt(m.fs.disk, int64(block)*m.fs.blockSize(), m.fs.blockSize())
}

func (m *blockMap) addTree(node []byte) error {
	const magic, size, maxWritten = 0xF30A, 12, 32768
	end := size + size*int(le.Uint16(node[2:]))
	if le.Uint16(node) != magic || end > len(node) {
		return corrupt("a file's extent tree is malformed")
	}
	for item := range slices.Chunk(node[size:end], size) {
		if depth := le.Uint16(node[6:]); depth > 0 {
			child, err := m.read(le.Uint32(item[4:]))
			if err == nil {
				err = m.addTree(child)
			}
			if err != nil {
				return err
			}
		} else if count := int64(le.Uint16(item[4:])); count <= maxWritten {
			m.add(hole, int64(le.Uint32(item))-m.done)
			m.add(int64(le.Uint32(item[8:])), count)
		}
	}
	return nil
}

func (m *blockMap) addPointers(pointers []byte, depth int) error {
	span := int64(1)
	for range depth {
		span *= m.fs.blockSize() / 4
	}
	for ; len(pointers) > 0 && m.done < m.blocks; pointers = pointers[4:] {
		switch block := le.Uint32(pointers); {
		case block == 0:
			m.add(hole, span)
		case depth == 0:
			m.add(int64(block), 1)
		default:
			child, err := m.read(block)
			if err == nil {
				err = m.addPointers(child, depth-1)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
