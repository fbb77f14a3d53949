package vm

import (
	"context"
	"fmt"
	"time"
)

// Wait returns when the machine is off, with an error if QEMU failed or was killed.
func (m *Machine) Wait(ctx context.Context) error {
	select {
	case <-m.process.done:
		if ctx.Err() != nil && m.process.err != nil {
			return context.Cause(ctx)
		}
		return m.process.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// IsOn reports whether the machine still runs.
func (m *Machine) IsOn() bool {
	select {
	case <-m.process.done:
		return false
	default:
		return true
	}
}

// PowerCut stops the machine at once: what the guest has not yet sent to its
// disks is lost. It does no harm to a machine that is off.
func (m *Machine) PowerCut() {
	m.process.kill()
	m.server.http.Close()
	// The console's last words reach Options.Console before the caller closes that.
	select {
	case <-m.Console.closed:
	case <-time.After(time.Second):
	}
}

// PowerOff presses the power button, as a hypervisor's "shut down" does, and
// waits until the guest has shut down.
func (m *Machine) PowerOff(ctx context.Context) error {
	// A guest that is still starting misses the press, so it is repeated.
	for {
		_ = m.monitor.call(ctx, "system_powerdown", nil, nil) // The select sees why it failed.
		select {
		case <-m.process.done:
			return m.Wait(ctx)
		case <-ctx.Done():
			return fmt.Errorf("cannot power the guest off: %w", context.Cause(ctx))
		case <-time.After(2 * time.Second):
		}
	}
}

// Reboot asks the guest to restart, and returns when the machine has been reset.
func (m *Machine) Reboot(ctx context.Context) error {
	if err := m.waitAgent(ctx); err != nil {
		return fmt.Errorf("cannot reboot the guest: %w", err)
	}
	reset := m.monitor.nextReset()
	// The agent may be stopped before it can answer.
	ask, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = m.agent.call(ask, "guest-exec", execRequest{Path: "systemctl", Args: []string{"reboot"}}, nil)
	}()
	select {
	case <-reset:
		return nil
	case <-m.process.done:
		return fmt.Errorf("cannot reboot the guest: %w", ErrStopped)
	case <-ctx.Done():
		return fmt.Errorf("cannot reboot the guest: %w", context.Cause(ctx))
	}
}
