//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
)

// findHostCommand spares the wait for a lab whose COMMAND cannot run.
func findHostCommand(c *cli.Context) error {
	if c.NArg() < 2 {
		return nil
	}
	if _, err := exec.LookPath(c.Args().Get(1)); err != nil {
		fmt.Fprintf(c.App.ErrWriter, "routerd-iso: cannot run %s on this host: %v\n", c.Args().Get(1), errors.Unwrap(err))
		return exitStatus(127)
	}
	return nil
}

// runHostCommand gives lab's COMMAND the terminal itself, so that it can be a shell.
func runHostCommand(c *cli.Context, setting string) error {
	argv := c.Args().Tail()
	cmd := exec.CommandContext(c.Context, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), setting)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// Pdeathsig fires when the starting thread ends, so the thread stays ours.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return exitStatus(128 + status.Signal())
		}
		return exitStatus(exit.ExitCode())
	} else if err != nil {
		return fmt.Errorf("cannot run %s: %w", argv[0], err)
	}
	return nil
}
