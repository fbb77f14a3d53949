package vm

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Result is what a command in the guest came to.
type Result struct {
	Stdout, Stderr []byte
	// Status is the exit status, or 128 plus the signal, as a shell gives it.
	Status int
	// Truncated says that the agent dropped output, as it does past 16 MiB.
	Truncated bool
}

type execRequest struct {
	Path    string   `json:"path"`
	Args    []string `json:"arg"`
	Capture bool     `json:"capture-output"`
}

type execHandle struct {
	PID int `json:"pid"`
}

type execStatus struct {
	Exited       bool   `json:"exited"`
	Code         int    `json:"exitcode"`
	Signal       int    `json:"signal"`
	Out          []byte `json:"out-data"`
	Err          []byte `json:"err-data"`
	OutTruncated bool   `json:"out-truncated"`
	ErrTruncated bool   `json:"err-truncated"`
}

// WaitBootstrap returns once the guest's bootstrap has finished, whatever its
// verdict. The result's Stdout is the status document.
func (m *Machine) WaitBootstrap(ctx context.Context) (Result, error) {
	for {
		result, err := m.Exec(ctx, "/usr/local/sbin/routerd-bootstrap", "status", "--wait", "--json")
		if !errors.Is(err, ErrRestarted) {
			return result, err
		}
	}
}

// Exec waits for the guest agent, and runs a program through it as root. No
// shell reads the arguments. A status other than 0 is not an error.
func (m *Machine) Exec(ctx context.Context, argv ...string) (Result, error) {
	if len(argv) == 0 {
		return Result{}, errors.New("cannot run an empty command in the guest")
	}
	if err := m.waitAgent(ctx); err != nil {
		return Result{}, fmt.Errorf("cannot reach the guest agent: %w", err)
	}
	ctx, cancel := m.untilReset(ctx)
	defer cancel(nil)
	result, err := m.agent.exec(ctx, argv)
	if err != nil {
		return Result{}, fmt.Errorf("cannot run %s in the guest: %w", argv[0], err)
	}
	return result, nil
}

// untilReset returns a context that ends when the guest restarts, as the agent
// then never answers what it was asked.
func (m *Machine) untilReset(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	reset := m.monitor.nextReset()
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-reset:
			cancel(ErrRestarted)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// waitAgent asks again and again, as a request is lost if the guest restarts.
func (m *Machine) waitAgent(ctx context.Context) error {
	for {
		try, cancel := context.WithTimeout(ctx, 3*time.Second)
		err := m.agent.call(try, "guest-ping", nil, nil)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

func (c *client) exec(ctx context.Context, argv []string) (Result, error) {
	// Through the shell, a missing program has the usual message and status 127.
	start := execRequest{"/bin/sh", append([]string{"-c", `exec "$@"`, "sh"}, argv...), true}
	var handle execHandle
	if err := c.call(ctx, "guest-exec", start, &handle); err != nil {
		return Result{}, err
	}
	for started := time.Now(); ; {
		// The agent logs each question, which is real work for an emulated guest.
		time.Sleep(min(40*time.Millisecond+time.Since(started)/4, time.Second))
		var s execStatus
		if err := c.call(ctx, "guest-exec-status", handle, &s); err != nil {
			return Result{}, err
		}
		if s.Signal != 0 {
			s.Code = 128 + s.Signal
		}
		if s.Exited {
			return Result{s.Out, s.Err, s.Code, s.OutTruncated || s.ErrTruncated}, nil
		}
	}
}
