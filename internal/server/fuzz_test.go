package server

import (
	"testing"

	"bytes"
	"errors"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/report"
)

func FuzzReport(f *testing.F) {
	f.Add(status.Status{Version: status.Version, Result: status.OK, Hostname: "a", Problems: diag.List{diag.Errorf("x", "y")}}.JSON())
	f.Fuzz(func(t *testing.T, document []byte) {
		said, err := parse(document)
		if err != nil {
			if !errors.Is(err, report.Cut) && !errors.Is(err, report.Malformed) {
				t.Fatalf("%v is no refusal", err)
			}
			return
		}
		if again, err := parse(said.JSON()); err != nil || !bytes.Equal(again.JSON(), said.JSON()) || again.Text() != said.Text() {
			t.Errorf("%v after a second reading of:\n%s", err, said.JSON())
		}
	})
}
