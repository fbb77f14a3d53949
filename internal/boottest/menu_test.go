//go:build system

package boottest

import (
	"context"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func TestEscOnTheSerialLineOpensTheMenu(t *testing.T) {
	t.Parallel()
	g := boot(t, vm.Options{})
	held, letGo := context.WithTimeout(t.Context(), time.Minute)
	defer letGo()
	go func() {
		for ; held.Err() == nil; time.Sleep(30 * time.Millisecond) {
			_, _ = g.Console.Write([]byte("\x1b")) // The wait below fails if no key arrives.
		}
	}()
	_, err := g.Console.Expect(held, "(copy to RAM)")
	g.must(err)
}
