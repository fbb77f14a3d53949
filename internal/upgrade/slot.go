package upgrade

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// idleSlot takes the slot out of the boot order just before it is first written to,
// so that an upgrade which is refused earlier leaves the image in it to go back to.
type idleSlot struct {
	*io.SectionReader
	disk     *os.File
	layout   slots.Layout
	withdraw func() error
}

func newIdleSlot(disk *os.File, layout slots.Layout, running bootenv.Slot) *idleSlot {
	return &idleSlot{layout.Slot(running.Other()).Of(disk), disk, layout, sync.OnceValue(func() error {
		return bootenv.Update(disk, func(env *bootenv.Env) {
			env.Default, env.Next, env.Tried, env.Why, *env.Digest(running.Other()) = running, "", "", "", ""
		})
	})}
}

func (s *idleSlot) WriteAt(p []byte, offset int64) (int, error) {
	_, start, size := s.Outer()
	if offset < 0 || offset+int64(len(p)) > size {
		return 0, errors.New("it does not fit the slot")
	}
	if err := s.withdraw(); err != nil {
		return 0, err
	}
	return s.disk.WriteAt(p, start+offset)
}
