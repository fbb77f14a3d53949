package seal

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func TestEveryByteButTheSlotsIsCovered(t *testing.T) {
	const slot, slotSize = 5000, 100
	for _, size := range []int{50_000, 2 * tail, 2*tail + 1, 3*tail + 20_000} {
		iso := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(iso)
		clear(iso[slot:][:slotSize])
		at := size - 40_000
		copy(iso[at:], Blank())
		var out bytes.Buffer
		testenv.Must(t, Copy(&out, bytes.NewReader(iso)))
		iso = out.Bytes()
		check := func() error { return Check(io.NewSectionReader(bytes.NewReader(iso), 0, int64(size)), slot, slotSize) }
		copy(iso[slot:], "a seed")
		testenv.Must(t, check())
		for _, i := range []int{0, slot - 1, slot + slotSize, size / 2, at, at + len(magic), at + 511, size - 1} {
			iso[i] ^= 4
			testenv.WantError(t, check(), "seal")
			iso[i] ^= 4
		}
	}
	testenv.WantError(t, Copy(io.Discard, strings.NewReader("no seal")), "cannot find the end of the EFI partition")
}
