package order_test

import (
	"testing"

	"bytes"
	"errors"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

func FuzzOrder(f *testing.F) {
	key := must(sign.Generate())
	signed := must(sample(5).Encode(key))
	line, signature, _ := bytes.Cut(signed, []byte("\n"))
	// Each process has its own key, so the input is the line, and the signature is added to it.
	f.Add(line, []byte(nil))
	f.Add([]byte(`{"format":1,"key_handovers":[{}]}`), []byte("\n"))
	f.Fuzz(func(t *testing.T, given, tail []byte) {
		data := bytes.Join([][]byte{given, append(bytes.Clone(signature), tail...)}, []byte("\n"))
		if _, err := follower(key).Open(data, nil); err == nil && !bytes.Equal(bytes.TrimSpace(given), line) {
			t.Fatal("an order is taken that was never signed")
		}
		o, err := order.Parse(data)
		if err != nil {
			if p, _ := errors.AsType[diag.Problem](err); p.Code == "" {
				t.Fatalf("%v has no code", err)
			}
			return
		}
		again := must(o.Encode(key))
		_, _ = follower(key).Open(again, nil) // It may be for another node.
		if diff := cmp.Diff(o, must(order.Parse(again)), cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	})
}
