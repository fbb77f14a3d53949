package mkfs

import (
	"errors"
	"slices"
)

// The inodes with a fixed number.
const (
	rootInode    = 2
	resizeInode  = 7
	journalInode = 8
	lostInode    = 11
)

const (
	// extraSize is how much of an inode, past its first 128 bytes, is fields.
	extraSize = 32
	fileMode  = 0o100600
	dirMode   = 0o40700
)

var errNoRoom = errors.New("the files do not fit")

// fill writes the files, and returns the journal's inode.
func (e *ext4) fill(dirs []*node) (journal []byte, err error) {
	root := dirs[0]
	if slices.ContainsFunc(root.children, func(n *node) bool { return n.name == "lost+found" }) {
		return nil, errors.New("the name lost+found is taken")
	}
	root.children = slices.Insert(root.children, 0, &node{name: "lost+found", isDir: true, parent: root})
	nodes, numbers := []*node{root}, map[*node]int{root: rootInode}
	for _, dir := range dirs {
		for _, child := range dir.children {
			nodes, numbers[child] = append(nodes, child), lostInode+len(nodes)-1
		}
	}
	if last := lostInode + len(nodes) - 2; last > e.inodes*len(e.groups) {
		return nil, errNoRoom
	}
	e.addResizeInode()
	if journal, err = e.addJournal(); err != nil {
		return nil, err
	}
	for _, n := range nodes {
		data, mode, links := n.data, fileMode, 1
		if n.isDir {
			data, links = e.listing(n, numbers)
			mode = dirMode
			e.groups[(numbers[n]-1)/e.inodes].dirs++
		}
		if n == root {
			mode |= 0o55
		}
		if _, err := e.addFile(numbers[n], mode, links, len(data), data); err != nil {
			return nil, err
		}
	}
	return journal, nil
}

// addFile gives a file of that size, which starts with data, up to four extents. It returns its inode.
func (e *ext4) addFile(number, mode, links, size int, data []byte) ([]byte, error) {
	const usesExtents, entry = 0x80000, 12
	inode, count := newInode(mode, links, size, blocks(size, sparseBlock)), 0
	for g, done := 0, 0; done*sparseBlock < size; g++ {
		if g == len(e.groups) || count == 4 {
			return nil, errNoRoom
		}
		group := &e.groups[g]
		if length := min(blocks(size, sparseBlock)-done, group.size-group.used); length > 0 {
			count++
			fields{0: done, 4: length, 8: group.start + group.used}.put32(inode[0x28+entry*count:])
			e.write(group.start+group.used, data[min(len(data), done*sparseBlock):min(len(data), (done+length)*sparseBlock)])
			group.used, done = group.used+length, done+length
		}
	}
	fields{0x28: 0xf30a, 0x2a: count, 0x2c: 4}.put16(inode)
	fields{0x20: usesExtents}.put32(inode)
	e.putInode(number, inode)
	return inode, nil
}

func newInode(mode, links, size, blockCount int) []byte {
	inode, now := make([]byte, inodeSize), int(stamp.Unix())
	fields{0: mode, 0x1a: links, 0x80: extraSize}.put16(inode)
	fields{4: size, 0x6c: size >> 32, 8: now, 0xc: now, 0x10: now, 0x90: now, 0x1c: blockCount * sparseBlock / 512}.put32(inode)
	return inode
}

// inodeSeed is for an inode's generation 0.
func (e *ext4) inodeSeed(number int) uint32 {
	return checksum(e.seed(), le.AppendUint64(nil, uint64(number)))
}

func (e *ext4) putInode(number int, inode []byte) {
	sum := int(checksum(e.inodeSeed(number), inode))
	fields{0x7c: sum, 0x82: sum >> 16}.put16(inode)
	g, index := (number-1)/e.inodes, (number-1)%e.inodes
	group := &e.groups[g]
	copy(e.block(group.start + e.head(g) + 2 + index*inodeSize/sparseBlock)[index*inodeSize%sparseBlock:], inode)
	group.inodes = max(group.inodes, index+1)
}

// listing returns a folder's blocks, and the number of links to it.
func (e *ext4) listing(dir *node, numbers map[*node]int) (data []byte, links int) {
	const tail, head = 12, 8
	var block []byte
	last := 0
	// The last entry of a block reaches to the one that holds the checksum.
	flush := func() {
		block = append(block, make([]byte, sparseBlock-len(block))...)
		fields{last + 4: sparseBlock - tail - last, sparseBlock - 8: tail, sparseBlock - 6: 0xde00}.put16(block)
		le.PutUint32(block[sparseBlock-4:], checksum(e.inodeSeed(numbers[dir]), block[:sparseBlock-tail]))
		data, block = append(data, block...), nil
	}
	for i, n := range slices.Concat([]*node{dir, dir.parent}, dir.children) {
		name, kind := n.name, 1
		if i < 2 {
			name = ".."[:i+1]
		}
		if n.isDir {
			kind, links = 2, links+1
		}
		entry := make([]byte, (head+len(name)+3)&^3)
		fields{0: numbers[n], 4: len(entry) | len(name)<<16 | kind<<24}.put32(entry)
		copy(entry[head:], name)
		if len(block)+len(entry) > sparseBlock-tail {
			flush()
		}
		last, block = len(block), append(block, entry...)
	}
	flush()
	return data, links
}

func (e *ext4) addJournal() ([]byte, error) {
	length, super := min(max(e.total/32, 1024), 16384), make([]byte, 1024)
	for offset, value := range (fields{0: 0xc03b3998, 4: 4, 0xc: sparseBlock, 0x10: length, 0x14: 1, 0x18: 1, 0x40: 1}) {
		be.PutUint32(super[offset:], uint32(value))
	}
	copy(super[0x30:], e.uuid)
	return e.addFile(journalInode, fileMode, 1, length*sparseBlock, super)
}

// addResizeInode owns the descriptors' spare blocks, each of which lists its copies.
func (e *ext4) addResizeInode() {
	const direct, perBlock = 12, sparseBlock / 4
	index, count := e.groups[0].used, 1
	e.groups[0].used++
	for spare := 1 + e.table; spare < 1+e.table+e.spare; spare++ {
		var copies []byte
		for g, group := range e.groups {
			if g > 0 && e.head(g) > 0 {
				copies = le.AppendUint32(copies, uint32(group.start+spare))
			}
		}
		e.write(spare, copies)
		le.PutUint32(e.block(index)[(spare-1)%perBlock*4:], uint32(spare))
		count += 1 + len(copies)/4
	}
	inode := newInode(fileMode, 1, (perBlock*perBlock+perBlock+direct)*sparseBlock, count)
	fields{0x28 + 4*(direct+1): index}.put32(inode)
	e.putInode(resizeInode, inode)
}
