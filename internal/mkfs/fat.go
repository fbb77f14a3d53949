package mkfs

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
)

const (
	fatSector     = 512
	fatRecordSize = 32
	fatLabelSize  = 11
	// The most clusters that FAT12 and FAT16 can number.
	fat12Clusters = 4084
	fat16Clusters = 65524
	// fatSpare is free space, so that a file can be edited on the mounted disk.
	fatSpare = 1 << 20
)

// The attributes of a directory record.
const (
	fatLabel     = 0x08
	fatDirectory = 0x10
	fatArchive   = 0x20
	fatLongName  = 0x0F
)

// FAT returns a FAT12 or FAT16 image with long names, labelled in both the boot
// sector and the root directory.
func FAT(label string, files Files) ([]byte, error) {
	if len(label) > fatLabelSize {
		return nil, fmt.Errorf("cannot label a FAT disk %q: it allows %d characters", label, fatLabelSize)
	}
	dirs, err := files.tree()
	if err != nil {
		return nil, err
	}
	if err := checkFATNames(dirs); err != nil {
		return nil, err
	}
	w := &fatWriter{label: fmt.Sprintf("%-11s", label), dirs: dirs}
	for w.clusterSize = 4 * fatSector; !w.allocate(); {
		w.clusterSize *= 2
	}
	return w.write()
}

func checkFATNames(dirs []*node) error {
	for _, dir := range dirs {
		seen := map[string]string{}
		for _, child := range dir.children {
			if strings.ContainsAny(child.name, `"*:<>?\|`) || strings.TrimRight(child.name, ". ") != child.name {
				return fmt.Errorf(`cannot put %q on a FAT disk: a name cannot hold "*:<>?\| or end with a dot or space; rename it, or use another format`, child.name)
			}
			if other, ok := seen[strings.ToUpper(child.name)]; ok {
				return fmt.Errorf("cannot put both %q and %q on a FAT disk, which ignores letter case", other, child.name)
			}
			seen[strings.ToUpper(child.name)] = child.name
		}
	}
	return nil
}

type fatWriter struct {
	label       string
	dirs        []*node
	clusterSize int
	clusters    int
	first       map[*node]int // the first cluster; absent for the root and for empty files
}

func (w *fatWriter) content(n *node) []byte {
	if n.isDir {
		return w.directory(n)
	}
	return n.data
}

// allocate places every file in one piece, and reports whether FAT16 can number the clusters.
func (w *fatWriter) allocate() bool {
	w.first, w.clusters = map[*node]int{}, 0
	for _, dir := range w.dirs {
		for _, child := range dir.children {
			if size := len(w.content(child)); size > 0 {
				w.first[child] = 2 + w.clusters
				w.clusters += blocks(size, w.clusterSize)
			}
		}
	}
	w.clusters += fatSpare / w.clusterSize
	// Readers disagree about the type of a disk right at the limit, so stay clear of it.
	if w.clusters > fat12Clusters-16 {
		w.clusters = max(w.clusters, fat12Clusters+16)
	}
	return w.clusters <= fat16Clusters
}

func (w *fatWriter) write() ([]byte, error) {
	bits := 12
	if w.clusters > fat12Clusters {
		bits = 16
	}
	root := w.directory(w.dirs[0])
	tableSize := blocks((w.clusters+2)*bits, 8*fatSector) * fatSector
	rootSize := (blocks(len(root), fatSector) + 32) * fatSector
	if rootSize/fatRecordSize > 0xFFF0 {
		return nil, fmt.Errorf("cannot put %d files at the top of a FAT disk; move them into a folder", len(w.dirs[0].children))
	}
	dataStart := fatSector + 2*tableSize + rootSize
	image := make([]byte, dataStart+w.clusters*w.clusterSize)
	table := image[fatSector : fatSector+tableSize]
	link := func(cluster, next int) {
		field := image[fatSector+cluster*bits/8:]
		le.PutUint16(field, le.Uint16(field)|uint16(next&(1<<bits-1))<<(cluster*bits%8))
	}
	const fixedDisk, endOfChain = 0xFFF8, 0xFFFF
	link(0, fixedDisk)
	link(1, endOfChain)
	for n, first := range w.first {
		last := first - 1 + blocks(copy(image[dataStart+(first-2)*w.clusterSize:], w.content(n)), w.clusterSize)
		for cluster := first; cluster < last; cluster++ {
			link(cluster, cluster+1)
		}
		link(last, endOfChain)
	}
	copy(image[fatSector+tableSize:], table)
	copy(image[fatSector+2*tableSize:], root)
	w.bootSector(image, bits, tableSize, rootSize)
	return image, nil
}

func (w *fatWriter) bootSector(image []byte, bits, tableSize, rootSize int) {
	serial := crc32.ChecksumIEEE(image)
	copy(image, "\xeb\x3c\x90MSWIN4.1")
	le.PutUint16(image[11:], fatSector)
	image[13] = byte(w.clusterSize / fatSector)
	image[14], image[16] = 1, 2 // reserved sectors, tables
	le.PutUint16(image[17:], uint16(rootSize/fatRecordSize))
	if sectors := len(image) / fatSector; sectors <= 0xFFFF {
		le.PutUint16(image[19:], uint16(sectors))
	} else {
		le.PutUint32(image[32:], uint32(sectors))
	}
	image[21] = 0xF8
	le.PutUint16(image[22:], uint16(tableSize/fatSector))
	image[24], image[26] = 1, 1       // sectors a track and heads: any size is whole tracks
	image[36], image[38] = 0x80, 0x29 // a hard disk; the serial and label follow
	le.PutUint32(image[39:], serial)
	// The code, "int 18h", tells firmware that boots from this disk to try the next.
	copy(image[43:], fmt.Sprintf("%sFAT%d   \xcd\x18", w.label, bits))
	copy(image[510:], "\x55\xaa")
}

func (w *fatWriter) directory(dir *node) []byte {
	data := fatRecord(w.label, fatLabel, 0, 0)
	if dir.parent != dir {
		data = slices.Concat(fatRecord(".", fatDirectory, w.first[dir], 0), fatRecord("..", fatDirectory, w.first[dir.parent], 0))
	}
	// A short name must not equal another file's long one, so those are taken from the start.
	taken := map[string]bool{}
	for _, child := range dir.children {
		taken[strings.ToUpper(child.name)], taken[strings.ToUpper(child.name)+"."] = true, true
	}
	for _, child := range dir.children {
		delete(taken, strings.ToUpper(child.name))
		delete(taken, strings.ToUpper(child.name)+".")
		base, extension := shortName(child, taken)
		taken[strings.ToUpper(child.name)], taken[strings.ToUpper(child.name)+"."] = true, true
		short, attributes := fmt.Sprintf("%-8s%-3s", base, extension), byte(fatArchive)
		if child.isDir {
			attributes = fatDirectory
		}
		data = append(data, longNameRecords(child.name, media.ShortNameChecksum([]byte(short)))...)
		data = append(data, fatRecord(short, attributes, w.first[child], len(child.data))...)
	}
	return data
}

func fatRecord(name string, attributes byte, cluster, size int) []byte {
	record := make([]byte, fatRecordSize)
	copy(record, fmt.Sprintf("%-11s", name))
	record[11] = attributes
	for _, at := range []int{16, 18, 24} { // created, read, written
		le.PutUint16(record[at:], uint16((stamp.Year()-1980)<<9|int(stamp.Month())<<5|stamp.Day()))
	}
	le.PutUint16(record[26:], uint16(cluster))
	le.PutUint32(record[28:], uint32(size))
	return record
}

func longNameRecords(name string, checksum byte) []byte {
	const partSize, isLast = 26, 0x40
	text := encodeUTF16(name, le)
	count := blocks(len(text), partSize)
	text = slices.Concat(text, []byte{0, 0}, bytes.Repeat([]byte{0xFF}, partSize))
	var records []byte
	for i := count; i > 0; i-- {
		part := text[(i-1)*partSize:]
		records = slices.Concat(records, []byte{byte(i)}, part[:10], []byte{fatLongName, 0, checksum}, part[10:22], []byte{0, 0}, part[22:26])
	}
	records[0] |= isLast
	return records
}
