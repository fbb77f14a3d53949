package image

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/partition"
)

// headSize is as much of an ISO as is taken from xorriso. The head holds all that
// xorriso makes or changes, and says where the rest goes. To pass the layers through
// it too, a sector at a time, would be a third of a rebuild.
const headSize = 2 << 20

// piece is a file of the host, and its place in the ISO.
type piece struct {
	path         string
	offset, size int64
}

// layout is what an ISO's head says of the rest.
type layout struct {
	pieces []piece
	// table is the copy of the partition table, which ends the ISO.
	table       []byte
	tableOffset int64
}

var errNoLayout = errors.New("the head does not describe the rest")

// Offsets in a GPT's header, and in one of its entries.
const (
	gptSize, gptCRC, gptOwnLBA, gptOtherLBA = 12, 16, 24, 32
	gptEntriesLBA, gptEntries, gptEntrySize = 72, 80, 84
	entryFirstLBA                           = 32
)

var le = binary.LittleEndian

func (m *Medium) readLayout(head []byte) (l layout, err error) {
	header := slices.Clone(head[partition.Sector:][:partition.Sector])
	entrySize := int64(le.Uint32(header[gptEntrySize:]))
	start, size := int64(le.Uint64(header[gptEntriesLBA:]))*partition.Sector, int64(le.Uint32(header[gptEntries:]))*entrySize
	if !bytes.HasPrefix(header, []byte("EFI PART")) || size%partition.Sector != 0 {
		return l, errNoLayout
	}
	entries, last := head[start:][:size], le.Uint64(header[gptOtherLBA:])
	l.tableOffset = int64(last)*partition.Sector - size
	le.PutUint64(header[gptOwnLBA:], last)
	le.PutUint64(header[gptOtherLBA:], 1)
	le.PutUint64(header[gptEntriesLBA:], uint64(l.tableOffset/partition.Sector))
	le.PutUint32(header[gptCRC:], 0)
	le.PutUint32(header[gptCRC:], crc32.ChecksumIEEE(header[:le.Uint32(header[gptSize:])]))
	l.table = slices.Concat(entries, header)

	if l.pieces, err = m.locateFiles(head); err != nil {
		return l, err
	}
	efi := piece{path: filepath.Join(m.o.WorkDir, efiFile), offset: int64(le.Uint64(entries[entrySize+entryFirstLBA:])) * partition.Sector}
	info, err := os.Stat(efi.path)
	if err != nil {
		return l, err
	}
	if efi.size = info.Size(); efi.offset < headSize || efi.offset+efi.size > l.tableOffset {
		return l, errNoLayout
	}
	l.pieces = append(l.pieces, efi)
	return l, nil
}

// locateFiles lists the medium's files in the order of their places.
func (m *Medium) locateFiles(head []byte) (pieces []piece, err error) {
	files, err := media.Open(padded(head))
	if err != nil {
		return nil, err
	}
	tree := filepath.Join(m.o.WorkDir, "tree")
	err = fs.WalkDir(os.DirFS(tree), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		offset, size, err := files.Extent(name)
		if name == biosPath && offset+size > headSize {
			return errNoLayout
		}
		pieces = append(pieces, piece{filepath.Join(tree, name), offset, size})
		return err
	})
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.offset, b.offset) })
	return pieces, err
}

// splice gives use the whole ISO.
func (l layout) splice(ctx context.Context, head []byte, use func(io.Reader) error) error {
	parts, end := []io.Reader{bytes.NewReader(head)}, int64(len(head))
	skipTo := func(offset int64) { parts = append(parts, io.NewSectionReader(padded(nil), 0, max(0, offset-end))) }
	for _, p := range l.pieces {
		if p.offset+p.size <= end {
			continue
		}
		f, err := os.Open(p.path)
		if err != nil {
			return err
		}
		defer f.Close()
		defer context.AfterFunc(ctx, func() { _ = f.Close() })()
		skipTo(p.offset)
		done := max(0, end-p.offset)
		parts, end = append(parts, io.NewSectionReader(f, done, p.size-done)), p.offset+p.size
	}
	skipTo(l.tableOffset)
	err := use(io.MultiReader(append(parts, bytes.NewReader(l.table))...))
	return cmp.Or(ctx.Err(), err)
}

// padded is some bytes, followed by zeros for ever.
type padded []byte

func (p padded) ReadAt(to []byte, offset int64) (int, error) {
	clear(to[copy(to, p[min(offset, int64(len(p))):]):])
	return len(to), nil
}
