// Package partition reads and writes partition tables through go-diskfs, and keeps
// that library's quirks to itself.
package partition

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"
)

const (
	// Sector is the only size of sector that is read or written.
	Sector = 512
	// TableCopy is the room that the copy of a table needs at the end of its disk.
	TableCopy = 33 * Sector
	// maxTable is far more than any tool writes: 8,192 entries.
	maxTable = 1 << 20
)

// The types of partition.
const (
	BIOSBoot = string(gpt.BIOSBoot)
	EFI      = string(gpt.EFISystemPartition)
	Linux    = string(gpt.LinuxFilesystem)
)

var le = binary.LittleEndian

// Part is a partition. Offset and Size are in bytes.
type Part struct {
	Number       int
	Offset, Size int64
	// Type and Name are empty in an MBR.
	Type, Name string
}

// Of returns the partition's bytes on a disk.
func (p Part) Of(disk io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(disk, p.Offset, p.Size)
}

// List returns the partitions of a GPT or else an MBR. A damaged table lists nothing.
func List(disk *os.File) (parts []Part) {
	if table, err := readGPT(disk); err == nil {
		for _, p := range table.Partitions {
			parts = append(parts, Part{p.Index, p.GetStart(), p.GetSize(), string(p.Type), p.Name})
		}
	} else if table, err := mbr.Read(disk, Sector, Sector); err == nil {
		for i, p := range table.Partitions {
			if p.Type != mbr.GPTProtective {
				parts = append(parts, Part{Number: i + 1, Offset: p.GetStart(), Size: p.GetSize()})
			}
		}
	}
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Offset <= 0 || p.Size <= 0 || p.Offset+p.Size < 0 })
}

// readGPT first bounds both headers' claims, as go-diskfs allocates whatever they ask for.
func readGPT(disk *os.File) (*gpt.Table, error) {
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	for _, at := range []int64{Sector, size/Sector*Sector - Sector} {
		header := make([]byte, Sector)
		if _, err := disk.ReadAt(header, at); err != nil {
			return nil, err
		}
		entries, each := le.Uint32(header[80:]), le.Uint32(header[84:])
		if string(header[:8]) == "EFI PART" && (each != gpt.PartitionEntrySize || entries > maxTable/each) {
			return nil, fmt.Errorf("its partition table claims %d entries of %d bytes", entries, each)
		}
	}
	return gpt.Read(disk, Sector, Sector)
}

// Write gives a disk of that size a GPT, whose GUIDs follow from id.
func Write(disk *os.File, size int64, id string, parts []Part) error {
	table := &gpt.Table{GUID: guid(id, 0)}
	for _, p := range parts {
		table.Partitions = append(table.Partitions, &gpt.Partition{
			Index: p.Number, Start: uint64(p.Offset / Sector), Size: uint64(p.Size), Type: gpt.Type(p.Type), Name: p.Name, GUID: guid(id, p.Number),
		})
	}
	record := make([]byte, Sector)
	copy(record[446:], "\x00\x00\x02\x00\xee\xff\xff\xff\x01")
	// Some BIOSes boot only a disk with an active partition, and UEFI ignores one of type 0.
	copy(record[462:], "\x80\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x01")
	copy(record[510:], "\x55\xaa")
	return store(disk, size, record, table)
}

func guid(id string, number int) string {
	sum := sha256.Sum256(fmt.Append(nil, id, number))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80
	return fmt.Sprintf("%X-%X-%X-%X-%X", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// Grow extends a GPT's partition over the free space at the end of its disk. It returns
// the partition as it then is, which is as it was unless it is the last.
func Grow(disk *os.File, number int) (Part, error) {
	const step = 1 << 20
	parts := List(disk)
	i := slices.IndexFunc(parts, func(p Part) bool { return p.Number == number })
	if i < 0 {
		return Part{}, fmt.Errorf("it has no partition %d", number)
	}
	part := parts[i]
	size, err := disk.Seek(0, io.SeekEnd)
	room := (size-TableCopy)/step*step - part.Offset
	if err != nil || part.Type == "" || room < part.Size+step || slices.ContainsFunc(parts, func(p Part) bool { return p.Offset > part.Offset }) {
		return part, err
	}
	old, err := readGPT(disk)
	if err != nil {
		return part, err
	}
	record := make([]byte, Sector)
	if _, err := disk.ReadAt(record, 0); err != nil {
		return part, err
	}
	for _, p := range old.Partitions {
		if p.Index == number {
			p.Size, p.End = uint64(room), uint64((part.Offset+room)/Sector-1)
		}
	}
	part.Size = room
	return part, store(disk, size, record, &gpt.Table{GUID: old.GUID, Partitions: old.Partitions})
}

// store writes the copy at the end of the disk, and then the MBR and the table in one
// write. go-diskfs syncs between the table and its header, and Linux finds no partition
// on a disk that lost power there.
func store(disk *os.File, size int64, record []byte, table *gpt.Table) error {
	w := &headHolder{File: disk, head: make([]byte, Sector+TableCopy)}
	copy(w.head, record)
	if record[450] == byte(mbr.GPTProtective) {
		le.PutUint32(w.head[458:], uint32(min(size/Sector-1, 1<<32-1)))
	}
	if err := table.Write(w, size); err != nil {
		return err
	}
	if _, err := disk.WriteAt(w.head, 0); err != nil {
		return err
	}
	return disk.Sync()
}

// headHolder keeps back what is written to the start of a disk.
type headHolder struct {
	*os.File
	head []byte
}

func (h *headHolder) WriteAt(p []byte, offset int64) (int, error) {
	if offset < int64(len(h.head)) {
		return copy(h.head[offset:], p), nil
	}
	return h.File.WriteAt(p, offset)
}
