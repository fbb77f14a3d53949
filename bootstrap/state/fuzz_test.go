package state_test

import (
	"testing"

	"testing/fstest"

	"github.com/routerd-iso/routerd-iso/bootstrap/state"
)

func FuzzStateDisk(f *testing.F) {
	f.Add([]byte(`{"format":1,"hostname":"a","fqdn":"a.b"}`), []byte(`{"login":{"user":"a"}}`), []byte(`{"sha256":"0","metadata":{}}`), []byte("0  router.yaml\n"))
	f.Fuzz(func(t *testing.T, record, details, origin, sums []byte) {
		contents, problems := state.ReadAs(fstest.MapFS{
			"bootstrap-state.json": {Data: record}, "identity.json": {Data: details}, "validated-config/router.yaml": {Data: []byte("a")},
			"validated-config/origin.json": {Data: origin}, "validated-config/SHA256SUMS": {Data: sums},
		}, "a")
		if c := contents.Config; c != nil && (string(c.Bundle.Config) != "a" || problems.Has(state.CodeNewer)) {
			t.Errorf("got %+v with %v", c, problems)
		}
	})
}
