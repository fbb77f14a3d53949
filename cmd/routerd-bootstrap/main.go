// Routerd-bootstrap turns a node booted from a routerd-iso image into one named,
// configured router, and says how that went.
//
//go:debug netdns=go
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

const usage = `usage: routerd-bootstrap status [--json] [--wait] [--timeout DURATION]

Says what this node is running, and why.

  --json      print the status document
  --wait      first wait for the bootstrap to finish
  --timeout   give up waiting after this long (default 20m)

systemd runs the other commands, "run" and "rescue", at boot.
`

var errUsage = errors.New("bad usage")

func main() {
	os.Exit(run(context.Background(), bootstrap.ThisMachine(), os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, host *bootstrap.Host, args []string, stdout, stderr io.Writer) int {
	switch err := dispatch(ctx, host, args, stdout); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(stdout, usage)
	case errors.Is(err, errUsage):
		fmt.Fprintf(stderr, "routerd-bootstrap: %v\n%s", err, usage)
		return 2
	case err != nil:
		fmt.Fprintf(stderr, "routerd-bootstrap: %v\n", err)
		return 1
	}
	return 0
}

func dispatch(ctx context.Context, host *bootstrap.Host, args []string, stdout io.Writer) error {
	switch {
	case len(args) == 0:
		return fmt.Errorf("%w: missing command", errUsage)
	case args[0] == "status":
		return printStatus(ctx, host, args[1:], stdout)
	case slices.ContainsFunc(args, func(arg string) bool { return arg == "help" || arg == "-h" || arg == "--help" }):
		return flag.ErrHelp
	case len(args) > 1:
		return fmt.Errorf("%w: unexpected argument %q", errUsage, args[1])
	case args[0] == "run":
		return bootstrap.Run(ctx, host)
	case args[0] == "rescue":
		return bootstrap.Rescue(ctx, host)
	}
	return fmt.Errorf("%w: unknown command %q", errUsage, args[0])
}

func printStatus(ctx context.Context, host *bootstrap.Host, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("status", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	asJSON, wait := flags.Bool("json", false, ""), flags.Bool("wait", false, "")
	timeout := flags.Duration("timeout", 20*time.Minute, "")
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w: %w", errUsage, err)
	} else if flags.NArg() > 0 {
		return fmt.Errorf("%w: unexpected argument %q", errUsage, flags.Arg(0))
	}
	if _, err := host.Image(); err != nil {
		return err
	}
	path := filepath.Join(host.Root, status.Path)
	s, err := status.Read(path)
	if *wait {
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		s, err = status.Wait(ctx, path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("the bootstrap has no config yet; wait for it with --wait, or see journalctl -u routerd-bootstrap")
	case err != nil:
		return err
	case *asJSON:
		_, err = stdout.Write(s.JSON())
	default:
		_, err = io.WriteString(stdout, s.Text())
	}
	return err
}
