// Package seal covers every byte of an ISO with a checksum that the ISO itself holds: the
// partition tables, the boot catalog and the EFI partition as well as the files.
//
// The seal is the sector after the EFI partition's filesystem, near the ISO's end. It has
// the CRC-32C of the ISO as it is with a blank seal and an empty slot. It shows damage;
// only a signature shows tampering.
package seal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	magic = "ROUTERD-ISO-SEAL"
	// tail is how near to the end the seal is.
	tail = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Blank returns the sector that Copy fills in.
func Blank() []byte { return append([]byte(magic), make([]byte, 512-len(magic))...) }

// Copy copies an ISO with a blank seal, and fills that in.
func Copy(w io.Writer, iso io.Reader) error {
	var (
		sum    uint32
		buffer = make([]byte, 2*tail)
	)
	for held := 0; ; held = copy(buffer, buffer[tail:]) {
		n, err := io.ReadFull(iso, buffer[held:])
		sum = crc32.Update(sum, castagnoli, buffer[held:held+n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			buffer = buffer[:held+n]
			break
		} else if err != nil {
			return err
		}
		if _, err := w.Write(buffer[:tail]); err != nil {
			return err
		}
	}
	at := bytes.LastIndex(buffer, Blank())
	if at < max(0, len(buffer)-tail) {
		return errors.New("cannot find the end of the EFI partition in what xorriso wrote")
	}
	binary.LittleEndian.PutUint32(buffer[at+len(magic):], sum)
	_, err := w.Write(buffer)
	return err
}

// Check returns an error unless the ISO is as Copy wrote it, but for the slot at that offset.
func Check(iso *io.SectionReader, slot, slotSize int64) error {
	start := max(iso.Size()-tail, slot+slotSize)
	end := make([]byte, max(0, iso.Size()-start))
	if _, err := iso.ReadAt(end, start); err != nil {
		return fmt.Errorf("it is cut short: %w", err)
	}
	at := bytes.LastIndex(end, []byte(magic))
	if at < 0 || at+len(magic)+4 > len(end) {
		return errors.New("its seal is missing or damaged")
	}
	field := end[at+len(magic):][:4]
	want := binary.LittleEndian.Uint32(field)
	clear(field)
	sum := crc32.New(castagnoli)
	blank := io.MultiReader(io.NewSectionReader(iso, 0, slot), bytes.NewReader(make([]byte, slotSize)),
		io.NewSectionReader(iso, slot+slotSize, start-slot-slotSize), bytes.NewReader(end))
	if _, err := io.Copy(sum, blank); err != nil {
		return err
	}
	if sum.Sum32() != want {
		return errors.New("they do not match the image's seal")
	}
	return nil
}
