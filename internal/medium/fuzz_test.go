package medium

import (
	"testing"

	"bytes"
	"testing/fstest"
)

func FuzzMedium(f *testing.F) {
	f.Add([]byte(`{"format":1,"layers":[{"name":"base","root":"00"}]}`), []byte("\x01CD001\x01"))
	f.Fuzz(func(t *testing.T, layers, descriptor []byte) {
		if d, err := Describe(fstest.MapFS{LayersFile: {Data: layers}}); err == nil && len(d.Layers) == 0 {
			t.Error("no layers, and no error")
		}
		if v, err := ReadVolume(bytes.NewReader(append(make([]byte, 16*2048), descriptor...))); err != nil || v.Size < 0 || len(v.Label) > 32 {
			t.Errorf("got %+v, %v", v, err)
		}
	})
}
