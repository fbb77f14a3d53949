package bootenv

import (
	"testing"
)

func FuzzBlock(f *testing.F) {
	f.Add(Env{Default: B, Next: A, Tried: A, Why: "it hung", Seconds: 90, Excused: "a,b", A: "00", B: "11", Seen: "22"}.Encode())
	f.Fuzz(func(t *testing.T, block []byte) {
		env := Parse(block)
		written := env.Encode()
		again := Parse(written)
		if again.Why = env.Why; len(written) != size || again != env || env.Default != A && env.Default != B {
			t.Errorf("%+v is written as %q", env, written)
		}
	})
}
