package slot_test

import (
	"testing"

	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func FuzzSlot(f *testing.F) {
	whole, err := slot.Encode(map[string][]byte{"user-data": []byte("a")}, map[string][]byte{"secrets/k": nil})
	testenv.Must(f, err)
	f.Add(whole[:16], whole[52:52+binary.LittleEndian.Uint32(whole[16:])])
	f.Fuzz(func(t *testing.T, start, archive []byte) {
		sum := sha256.Sum256(archive)
		content, err := slot.Read(bytes.NewReader(slices.Concat(start, binary.LittleEndian.AppendUint32(nil, uint32(len(archive))), sum[:], archive)))
		if err == nil && content.Seed == nil {
			t.Error("no seed, and no error")
		}
	})
}
