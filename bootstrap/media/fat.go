package media

import (
	"bytes"
	"io"
	"math/bits"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// The attributes of a FAT directory record.
const (
	fatLabel     = 0x08
	fatDirectory = 0x10
	fatLongName  = 0x0F
)

const fatDeleted = 0xE5

type fat struct {
	clusters
	bootLabel string
	// FAT12 and FAT16 keep the root directory in a fixed area, FAT32 in clusters.
	rootArea    extent
	rootCluster int64
}

// parseFAT reads a boot sector. FAT has no signature, so the test is whether the
// geometry makes sense.
func parseFAT(r io.ReaderAt, boot []byte) (*fat, bool) {
	u16 := func(at int) int64 { return int64(le.Uint16(boot[at:])) }
	u32 := func(at int) int64 { return int64(le.Uint32(boot[at:])) }
	sector, perCluster, reserved, tables := u16(11), int64(boot[13]), u16(14), int64(boot[16])
	if !slices.Contains([]int64{512, 1024, 2048, 4096}, sector) || bits.OnesCount8(boot[13]) != 1 ||
		reserved == 0 || tables == 0 || tables > 4 || boot[21] < 0xF8 && boot[21] != 0xF0 {
		return nil, false
	}
	sectors, tableSectors, extension := u16(19), u16(22), boot[36:]
	if sectors == 0 {
		sectors = u32(32)
	}
	f := &fat{clusters: clusters{disk: r, total: sectors * sector, table: reserved * sector, clusterSize: perCluster * sector}}
	if tableSectors == 0 {
		tableSectors, extension, f.rootCluster = u32(36), boot[64:], u32(44)
		f.bits, f.mask = 32, 1<<28-1
	}
	f.rootArea = extent{f.table + tables*tableSectors*sector, u16(17) * recordSize}
	f.data = f.rootArea.offset + (f.rootArea.size+sector-1)/sector*sector
	f.count = (f.total - f.data) / f.clusterSize
	switch {
	case f.bits == 32:
	case f.count < 4085:
		f.bits, f.mask = 12, 1<<12-1
	default:
		f.bits, f.mask = 16, 1<<16-1
	}
	if label := trimLabel(extension[7:18]); extension[2] == 0x29 && label != "NO NAME" {
		f.bootLabel = label
	}
	return f, tableSectors > 0 && f.count > 0
}

// volume prefers the root directory's label, as blkid and Windows do. If that
// directory cannot be read, reading the files will say so.
func (f *fat) volume() Volume {
	v := Volume{Type: FAT, Label: f.bootLabel, bootLabel: f.bootLabel}
	root, _ := f.root()
	records, _ := f.records(root)
	for record := range slices.Chunk(records, recordSize) {
		if record[0] == 0 {
			break
		}
		if record[0] != fatDeleted && record[11]&0x1F == fatLabel {
			v.Label = trimLabel(record[:11])
			break
		}
	}
	return v
}

func (f *fat) root() (*entry, error) {
	return &entry{name: ".", mode: modeOf(true), start: f.rootCluster}, nil
}

func (f *fat) records(dir *entry) ([]byte, error) {
	if dir.start == 0 && f.bits != 32 {
		return readAt(f.disk, f.rootArea.offset, f.rootArea.size)
	}
	return f.readDirectory(dir)
}

func (f *fat) list(dir *entry) ([]*entry, error) {
	records, err := f.records(dir)
	if err != nil {
		return nil, err
	}
	var (
		entries []*entry
		long    longName
	)
	for record := range slices.Chunk(records, recordSize) {
		switch {
		case record[0] == 0:
			return entries, nil
		case record[0] == fatDeleted:
		case record[11]&0x3F == fatLongName:
			long.add(record)
			continue
		case record[11]&fatLabel == 0:
			entries = append(entries, f.parseRecord(record, long))
		}
		long = longName{}
	}
	return entries, nil
}

func (f *fat) parseRecord(record []byte, long longName) *entry {
	e := &entry{
		name:  fatShortName(record),
		mode:  modeOf(record[11]&fatDirectory != 0),
		start: int64(le.Uint16(record[26:])),
		size:  int64(le.Uint32(record[28:])),
	}
	if f.bits == 32 {
		e.start |= int64(le.Uint16(record[20:])) << 16
	}
	if long.index == 1 && long.checksum == ShortNameChecksum(record[:11]) {
		e.name = decodeUTF16(long.text, unicode.LittleEndian)
	}
	return e
}

func fatShortName(record []byte) string {
	const lowerBase, lowerExtension = 0x08, 0x10
	base, extension := string(bytes.TrimRight(record[:8], " ")), string(bytes.TrimRight(record[8:11], " "))
	if record[12]&lowerBase != 0 {
		base = strings.ToLower(base)
	}
	if record[12]&lowerExtension != 0 {
		extension = strings.ToLower(extension)
	}
	return strings.ToValidUTF8(strings.TrimSuffix(base+"."+extension, "."), "_")
}

// longName gathers the records of a long name, which come last part first.
type longName struct {
	text            []byte
	index, checksum byte
}

func (l *longName) add(record []byte) {
	const isLast = 0x40
	index := record[0] & 0x1F
	if record[0]&isLast != 0 {
		*l = longName{index: index + 1, checksum: record[13]}
	}
	if index+1 != l.index || record[13] != l.checksum {
		*l = longName{}
		return
	}
	l.index, l.text = index, slices.Concat(record[1:11], record[14:26], record[28:32], l.text)
}

// ShortNameChecksum is the value that ties a FAT long name to its 11-byte short name.
func ShortNameChecksum(name []byte) byte {
	var sum byte
	for _, c := range name {
		sum = bits.RotateLeft8(sum, -1) + c
	}
	return sum
}
