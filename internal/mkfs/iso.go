package mkfs

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const (
	isoSector = 2048
	// The volume descriptors follow 16 unused sectors: primary, Joliet, terminator.
	isoDescriptors = 16
	// isoPadding follows the last file, because firmware and CD drivers read ahead.
	isoPadding = 4
)

// ISO returns an ISO 9660 image with Rock Ridge and Joliet names. Mounted, its
// files can be read by root alone.
func ISO(label string, files Files) ([]byte, error) {
	if len(label) > 16 {
		return nil, fmt.Errorf("cannot label an ISO %q: Joliet allows 16 characters", label)
	}
	dirs, err := files.tree()
	if err != nil {
		return nil, err
	}
	w := &isoWriter{next: isoDescriptors + 3, files: map[*node]span{}}
	trees := []*isoTree{newISOTree(w, dirs[0], false), newISOTree(w, dirs[0], true)}
	for _, tree := range trees {
		tree.reserve()
	}
	w.extension = w.reserve(len(rockRidgeExtension()))
	for _, dir := range dirs {
		for _, child := range dir.children {
			w.files[child] = w.reserve(len(child.data))
		}
	}

	w.image = blank((w.next + isoPadding) * isoSector)
	for i, tree := range trees {
		tree.write(w.at(span{sector: isoDescriptors + i}), label)
	}
	copy(w.at(span{sector: isoDescriptors + 2}), "\xffCD001\x01")
	copy(w.at(w.extension), rockRidgeExtension())
	for file, place := range w.files {
		copy(w.at(place), file.data)
	}
	return w.image, nil
}

var spare sync.Pool

// Recycle takes back an image that nothing refers to any more. A large fleet's would be a quarter of its garbage.
func Recycle(image []byte) { spare.Put(&image) }

func blank(size int) []byte {
	image, ok := spare.Get().(*[]byte)
	if !ok || cap(*image) < size {
		return make([]byte, size)
	}
	clear((*image)[:size])
	return (*image)[:size]
}

// span is a first sector and a size in bytes.
type span struct{ sector, size int }

type isoWriter struct {
	image     []byte
	next      int // the first free sector
	files     map[*node]span
	extension span
}

func (w *isoWriter) reserve(size int) span {
	s := span{w.next, size}
	w.next += blocks(size, isoSector)
	return s
}

func (w *isoWriter) at(s span) []byte { return w.image[s.sector*isoSector:] }

// isoTree is one of the two directory trees, which share the files' data.
type isoTree struct {
	*isoWriter
	joliet   bool
	order    []*node // the folders, as the path table lists them
	ids      map[*node][]byte
	children map[*node][]*node
	dirs     map[*node]span
	tables   [2]span
}

func newISOTree(w *isoWriter, root *node, joliet bool) *isoTree {
	t := &isoTree{isoWriter: w, joliet: joliet, ids: map[*node][]byte{root: {0}}, children: map[*node][]*node{}, dirs: map[*node]span{}}
	t.order = breadthFirst(root, func(dir *node) []*node {
		taken := map[string]bool{}
		for _, child := range dir.children {
			t.ids[child] = t.identifier(child, taken)
		}
		t.children[dir] = slices.SortedFunc(slices.Values(dir.children), func(a, b *node) int { return bytes.Compare(t.ids[a], t.ids[b]) })
		return t.children[dir]
	})
	return t
}

func (t *isoTree) identifier(n *node, taken map[string]bool) []byte {
	if t.joliet {
		return encodeUTF16(n.name, be)
	}
	base, extension := shortName(n, taken)
	if n.isDir {
		return []byte(base)
	}
	return []byte(base + "." + extension + ";1")
}

// reserve sizes the tables and folders by encoding them before any place is known.
func (t *isoTree) reserve() {
	size := len(t.pathTable(le))
	t.tables = [2]span{t.isoWriter.reserve(size), t.isoWriter.reserve(size)}
	for _, dir := range t.order {
		t.dirs[dir] = t.isoWriter.reserve(blocks(len(t.directory(dir)), isoSector) * isoSector)
	}
}

func (t *isoTree) write(descriptor []byte, label string) {
	t.describe(descriptor, label)
	copy(t.at(t.tables[0]), t.pathTable(le))
	copy(t.at(t.tables[1]), t.pathTable(be))
	for _, dir := range t.order {
		copy(t.at(t.dirs[dir]), t.directory(dir))
	}
}

func (t *isoTree) describe(d []byte, label string) {
	text := func(field []byte, value string) {
		if value += strings.Repeat(" ", len(field)); t.joliet {
			copy(field[:len(field)&^1], encodeUTF16(value, be))
		} else {
			copy(field, value)
		}
	}
	copy(d, "\x01CD001\x01")
	if t.joliet {
		d[0] = 2
		copy(d[88:], "%/E")
	}
	text(d[8:40], "LINUX")
	text(d[40:72], label)
	copy(d[80:], both32(nil, len(t.image)/isoSector))
	copy(d[120:], both32(both16(both16(both16(nil, 1), 1), isoSector), t.tables[0].size))
	le.PutUint32(d[140:], uint32(t.tables[0].sector))
	be.PutUint32(d[148:], uint32(t.tables[1].sector))
	copy(d[156:], isoRecord(t.dirs[t.order[0]], true, []byte{0}, nil))
	text(d[190:574], "")
	text(d[574:702], "ROUTERD-ISO")
	for at := 702; at < 813; at += 37 {
		text(d[at:at+37], "")
	}
	now, never := stamp.Format("20060102150405")+"00\x00", "0000000000000000\x00"
	copy(d[813:], now+now+never+never+"\x01")
}

func (t *isoTree) pathTable(order binary.AppendByteOrder) []byte {
	var table []byte
	numbers := map[*node]uint16{}
	for i, dir := range t.order {
		numbers[dir] = uint16(i + 1)
		table = order.AppendUint32(append(table, byte(len(t.ids[dir])), 0), uint32(t.dirs[dir].sector))
		table = padEven(append(order.AppendUint16(table, numbers[dir.parent]), t.ids[dir]...))
	}
	return table
}

func (t *isoTree) directory(dir *node) []byte {
	var data []byte
	add := func(n *node, id []byte, fields []byte) {
		place := t.files[n]
		if n.isDir {
			place = t.dirs[n]
		}
		if t.joliet {
			fields = nil
		}
		record := isoRecord(place, n.isDir, id, fields)
		// No record may cross the end of a sector.
		if room := isoSector - len(data)%isoSector; len(record) > room {
			data = append(data, make([]byte, room)...)
		}
		data = append(data, record...)
	}
	self := posixFields(dir)
	if dir.parent == dir {
		self = rootFields(self, t.extension)
	}
	add(dir, []byte{0}, self)
	add(dir.parent, []byte{1}, posixFields(dir.parent))
	for _, child := range t.children[dir] {
		add(child, t.ids[child], appendField(posixFields(child), "NM", []byte("\x00"+child.name)))
	}
	return data
}

func isoRecord(place span, isDir bool, id, fields []byte) []byte {
	var flags byte
	if isDir {
		flags = 2
	}
	record := both32(both32(make([]byte, 2, 256), place.sector), place.size)
	record = both16(append(appendDate(record), flags, 0, 0), 1)
	record = padEven(append(append(record, byte(len(id))), id...))
	record = padEven(append(record, fields...))
	record[0] = byte(len(record))
	return record
}

func appendDate(data []byte) []byte {
	return append(data, byte(stamp.Year()-1900), byte(stamp.Month()), byte(stamp.Day()), 0, 0, 0, 0)
}

func padEven(data []byte) []byte { return append(data, make([]byte, len(data)%2)...) }

// ISO 9660 stores most numbers twice, once in each byte order.
func both16(data []byte, n int) []byte {
	return be.AppendUint16(le.AppendUint16(data, uint16(n)), uint16(n))
}

func both32(data []byte, n int) []byte {
	return be.AppendUint32(le.AppendUint32(data, uint32(n)), uint32(n))
}
