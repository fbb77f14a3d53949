package vm

import (
	"testing"

	"bufio"
	"bytes"
)

func FuzzWhatQEMUSends(f *testing.F) {
	f.Add([]byte("P6\n1 2\n255\nabcdef"))
	f.Add([]byte("P6\n-1 9999999999\n255\n"))
	f.Add([]byte("\x00\x00\x00\x02ab"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if screen, err := decodePPM(bufio.NewReader(bytes.NewReader(data))); err == nil && 3*screen.Bounds().Dx()*screen.Bounds().Dy() > len(data) {
			t.Errorf("a screen of %v", screen.Bounds())
		}
		if frame, ok := readFrame(bufio.NewReader(bytes.NewReader(data))); ok && !bytes.HasPrefix(data, frame) {
			t.Errorf("the frame %q", frame)
		}
	})
}
