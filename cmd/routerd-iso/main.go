// Command routerd-iso builds routerd live images, writes their seeds, and boots
// them in QEMU.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/buildinfo"
)

func main() {
	os.Exit(execute(newApp(), os.Args))
}

func newApp() *cli.App {
	app := &cli.App{
		Name:                      "routerd-iso",
		Usage:                     "build one live image for a fleet of routerd routers, and the seeds that tell them apart",
		Version:                   buildinfo.Version(),
		Commands:                  commands(),
		Reader:                    os.Stdin,
		Writer:                    os.Stdout,
		ErrWriter:                 os.Stderr,
		DisableSliceFlagSeparator: true,
		Action:                    needSubcommand,
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {},
	}
	reportUsageErrors(app.Commands)
	return app
}

// execute runs the command line and returns the exit status.
func execute(app *cli.App, args []string) int {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	stdout := &checkedWriter{Writer: app.Writer}
	app.Writer, app.Metadata = stdout, map[string]any{interruptKey: interrupt}
	args, err := prepareArgs(app.Commands, args)
	if err == nil {
		err = app.RunContext(ctx, args)
	}
	if err == nil {
		err = stdout.err
	}
	var (
		status exitStatus
		usage  usageError
	)
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, &usage):
		fmt.Fprintf(app.ErrWriter, "routerd-iso: %v\n", err)
		return 2
	case ctx.Err() != nil:
		fmt.Fprintln(app.ErrWriter, "routerd-iso: interrupted")
		return 1
	}
	fmt.Fprintf(app.ErrWriter, "routerd-iso: %v\n", err)
	return 1
}

// exitStatus ends the program with that status, and prints nothing more.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
