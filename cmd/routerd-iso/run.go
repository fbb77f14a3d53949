//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	// commandTimeout bounds a run with a COMMAND, which nobody is watching.
	commandTimeout  = 10 * time.Minute
	shutdownTimeout = 2 * time.Minute
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "boot an image in QEMU: on its serial console, or to run one command",
		ArgsUsage: "IMAGE [-- COMMAND...]",
		Description: `Without a COMMAND the terminal is the guest's serial console, and Ctrl-] cuts the power.
With one, run waits for the bootstrap to finish, runs it as root, passes on its output and
exit status, and powers off. The image is never changed, unless --write-image is given.

   routerd-iso run routerd-live.iso --seed cidata.iso --forward 2222:22
   routerd-iso run routerd-live.iso --seed cidata.iso --serve www -- routerd-bootstrap status`,
		Flags:  runFlags(),
		Action: runAction,
	}
}

func runAction(c *cli.Context) error {
	if err := wantArgs(c, 1, -1); err != nil {
		return err
	}
	if err := refuseEmpty(c, otherFlags(c, "seed", "disk", "serve")...); err != nil {
		return err
	}
	opts, err := machineOptions(c)
	if err != nil {
		return usagef(c, "%v", err)
	}
	if dir := c.String("serve"); dir != "" {
		if opts.Handler, err = vm.Folder(dir); err != nil {
			return err
		}
	}
	command := c.Args().Tail()
	var consoles []io.Writer
	if len(command) == 0 {
		consoles = append(consoles, c.App.Writer)
	}
	if path := c.String("console-log"); path == "-" {
		if len(command) > 0 {
			consoles = append(consoles, c.App.Writer)
		}
	} else if path != "" {
		log, err := createConsoleLog(path, opts)
		if err != nil {
			return err
		}
		defer log.Close()
		consoles = append(consoles, log)
	}
	opts.Console = io.MultiWriter(consoles...)
	return runMachine(c, opts, command)
}

// createConsoleLog writes in place, so that the log can be followed, and
// survives whatever ends the run.
func createConsoleLog(path string, opts vm.Options) (*os.File, error) {
	existing, _ := os.Stat(path)
	if existing != nil && existing.Mode().Type() == os.ModeDevice {
		return nil, fmt.Errorf("cannot write the console log to %s: it is a disk", path)
	}
	for _, disk := range append([]vm.Disk{opts.Image}, opts.Disks...) {
		if info, err := os.Stat(disk.Path); err == nil && existing != nil && os.SameFile(info, existing) {
			return nil, fmt.Errorf("cannot write the console log to %s: it is one of the guest's disks", path)
		}
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write the console log: %w", err)
	}
	return log, nil
}

func runMachine(c *cli.Context, opts vm.Options, command []string) error {
	timeout := c.Duration("timeout")
	if !c.IsSet("timeout") && len(command) > 0 {
		timeout = commandTimeout
	}
	ctx, cancel := withTimeout(c.Context, timeout)
	defer cancel()
	catchSignals(c)
	machine, err := vm.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer machine.PowerCut()
	for _, forward := range opts.Forwards {
		if address, err := machine.Forwarded(ctx, forward.GuestPort); err == nil {
			fmt.Fprintf(c.App.ErrWriter, "the guest's port %d is at %s\n", forward.GuestPort, address)
		}
	}
	if len(command) == 0 {
		return attachTerminal(ctx, c, machine)
	}
	result, err := runInGuest(ctx, machine, command)
	if tail := machine.Console.Tail(15); err != nil && tail != "" {
		return fmt.Errorf("%w; the console ended with:\n%s", err, tail)
	} else if err != nil {
		return err
	}
	defer shutDown(ctx, c, machine)
	return passOn(c, result)
}

// withTimeout takes the value of --timeout, where 0 is never.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v (see --timeout)", timeout))
}

func runInGuest(ctx context.Context, machine *vm.Machine, command []string) (vm.Result, error) {
	if _, err := machine.WaitBootstrap(ctx); err != nil {
		return vm.Result{}, err
	}
	return machine.Exec(ctx, command...)
}

// passOn makes a guest command's output and exit status our own.
func passOn(c *cli.Context, result vm.Result) error {
	_, outErr := c.App.Writer.Write(result.Stdout)
	_, errErr := c.App.ErrWriter.Write(result.Stderr)
	if result.Truncated {
		return errors.New("cannot pass on all of the command's output: the guest agent keeps only 16 MiB")
	}
	if err := errors.Join(outErr, errErr); err != nil || result.Status == 0 {
		return err
	}
	return exitStatus(result.Status)
}

func shutDown(ctx context.Context, c *cli.Context, machine *vm.Machine) {
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	if err := machine.PowerOff(ctx); err != nil {
		fmt.Fprintf(c.App.ErrWriter, "routerd-iso: warning: %v; cutting the power\n", err)
	}
}

func attachTerminal(ctx context.Context, c *cli.Context, machine *vm.Machine) error {
	fd := int(os.Stdin.Fd())
	if term.IsTerminal(fd) {
		fmt.Fprintln(c.App.ErrWriter, "this is the guest's serial console; Ctrl-] cuts the power")
		before, err := term.MakeRaw(fd)
		if err != nil {
			return fmt.Errorf("cannot use the terminal: %w", err)
		}
		defer func() {
			_ = term.Restore(fd, before)
			// The firmware turns line wrapping off, and GRUB hides the cursor.
			fmt.Fprint(c.App.ErrWriter, "\x1b[0m\x1b[?7h\x1b[?25h\n")
		}()
	}
	return machine.Attach(ctx, c.App.Reader)
}
