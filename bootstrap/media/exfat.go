package media

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

// The types of exFAT directory record that are read.
const (
	exFATEnd    = 0x00
	exFATLabel  = 0x83
	exFATFile   = 0x85
	exFATStream = 0xC0
	exFATName   = 0xC1
)

type exFAT struct {
	clusters
	rootCluster int64
}

func probeExFAT(r io.ReaderAt, boot []byte) (Volume, format, error) {
	u32 := func(at int) int64 { return int64(le.Uint32(boot[at:])) }
	sectors, sectorShift, clusterShift := le.Uint64(boot[72:]), int(boot[108]), int(boot[108])+int(boot[109])
	if sectorShift < 9 || sectorShift > 12 || clusterShift > 25 || sectors == 0 || sectors > 1<<48 {
		return Volume{}, nil, corrupt("its exFAT geometry is impossible")
	}
	x := &exFAT{rootCluster: u32(96), clusters: clusters{
		disk: r, total: int64(sectors) << sectorShift, table: u32(80) << sectorShift, data: u32(88) << sectorShift,
		clusterSize: 1 << clusterShift, count: u32(92), bits: 32, mask: 1<<32 - 1,
	}}
	records, err := x.readDirectory(&entry{start: x.rootCluster})
	if err != nil {
		return Volume{}, nil, err
	}
	volume := Volume{Type: ExFAT}
	for record := range slices.Chunk(records, recordSize) {
		if record[0] == exFATEnd {
			break
		}
		if record[0] == exFATLabel {
			// The standard allows 11 characters; some tools write the 15 that fit.
			volume.Label = decodeUTF16(record[2:2+2*min(record[1], 15)], unicode.LittleEndian)
		}
	}
	return volume, x, nil
}

func (x *exFAT) root() (*entry, error) {
	return &entry{name: ".", mode: modeOf(true), start: x.rootCluster}, nil
}

func (x *exFAT) list(dir *entry) ([]*entry, error) {
	records, err := x.readDirectory(dir)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for ; len(records) > 0 && records[0] != exFATEnd; records = records[recordSize:] {
		if records[0] != exFATFile {
			continue
		}
		size := (1 + int(records[1])) * recordSize
		if size < 3*recordSize || size > len(records) || records[recordSize] != exFATStream {
			return nil, corrupt("a folder has a malformed record")
		}
		entries = append(entries, exFATEntry(records[:size]))
	}
	return entries, nil
}

// exFATEntry reads a file record, its stream record and its name records.
func exFATEntry(set []byte) *entry {
	const noChain = 0x02
	stream := set[recordSize:]
	var name []byte
	for record := range slices.Chunk(set[2*recordSize:], recordSize) {
		if record[0] == exFATName {
			name = append(name, record[2:]...)
		}
	}
	e := &entry{
		name:       decodeUTF16(name[:min(len(name), 2*int(stream[3]))], unicode.LittleEndian),
		mode:       modeOf(set[4]&fatDirectory != 0),
		start:      int64(le.Uint32(stream[20:])),
		size:       int64(le.Uint64(stream[24:]) & (1<<62 - 1)),
		contiguous: stream[1]&noChain != 0,
	}
	if le.Uint64(stream[8:]) < le.Uint64(stream[24:]) {
		e.unreadable = errors.New("it was never written to its end")
	}
	return e
}
