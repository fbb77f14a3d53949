package rollout

import (
	"testing"
)

func FuzzBatch(f *testing.F) {
	f.Add("10")
	f.Add(" 25 %")
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := ParseBatch(text); err == nil && (b.of(7) < 1 || b.Percent && b.of(7) > 7) {
			t.Errorf("%+v is %d of 7 nodes", b, b.of(7))
		}
	})
}
