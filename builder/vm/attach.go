package vm

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// quitKey is Ctrl-].
const quitKey = 0x1d

var errQuit = errors.New("quit")

// Attach types what keyboard delivers on the console, until the machine is off
// or Ctrl-] comes. The end of the keyboard's input does not end it.
func (m *Machine) Attach(ctx context.Context, keyboard io.Reader) error {
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	go func() {
		buf := make([]byte, 4096)
		for {
			n, readErr := keyboard.Read(buf)
			if bytes.IndexByte(buf[:n], quitKey) >= 0 {
				quit(errQuit)
				return
			}
			if _, err := m.Console.Write(buf[:n]); err != nil || readErr != nil {
				return
			}
		}
	}()
	if err := m.Wait(ctx); !errors.Is(err, errQuit) {
		return err
	}
	return nil
}
