// Routerd-bootstrap turns a node booted from a routerd-iso image into one named,
// configured router, keeps it one, and says how it is doing.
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
	"github.com/routerd-iso/routerd-iso/internal/control"
)

const usage = `usage: routerd-bootstrap COMMAND [--json]

  status [--wait] [--timeout D] [--check]
        Say what this node is running, and why. --wait first waits for the verdict,
        for 20m unless --timeout is given. --check exits 1 unless the result is ok.
  apply FILE|DIR [--confirm-within D]
        Try a config. The node goes back if it fails its checks, or is not confirmed in time.
  confirm
        Keep the config that waits to be confirmed.
  rollback
        End a trial, or go back to the proven config before this one.
  refresh [--force]
        Ask the seed and the config's source now. --force takes the source's config even
        if it has failed, or a local one stands in its place.

Each of those prints the status, and --json prints it as a document.

  install DISK [--yes] [--erase]
        Put this image on a disk, with this node's seed, host keys and proven config.
  upgrade URL|FILE [--sha256 X] [--reboot] [--prove-within D] [--json]
        Put an ISO in the idle slot, for one boot. It stays if the router works on it.
  rollback --image
        Reboot into the image before this one.

systemd runs the other commands, "run" and "rescue".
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
	case args[0] == "install":
		return installOnDisk(ctx, host, args[1:], stdout)
	case args[0] == "upgrade":
		return upgradeImage(ctx, host, args[1:], stdout)
	case slices.Contains([]control.Verb{control.Apply, control.Confirm, control.Rollback, control.Refresh}, control.Verb(args[0])):
		return change(ctx, host, control.Verb(args[0]), args[1:], stdout)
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

// parse takes flags before and after the arguments, which want names.
func parse(flags *flag.FlagSet, args []string, want ...string) (rest []string, err error) {
	flags.SetOutput(io.Discard)
	for ; ; args = flags.Args()[1:] {
		if err := flags.Parse(args); err != nil {
			return nil, fmt.Errorf("%w: %w", errUsage, err)
		} else if flags.NArg() == 0 {
			break
		}
		rest = append(rest, flags.Arg(0))
	}
	switch {
	case len(rest) > len(want):
		return nil, fmt.Errorf("%w: unexpected argument %q", errUsage, rest[len(want)])
	case len(rest) < len(want):
		return nil, fmt.Errorf("%w: missing %s", errUsage, want[len(rest)])
	}
	return rest, nil
}

func printStatus(ctx context.Context, host *bootstrap.Host, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("status", flag.ContinueOnError)
	asJSON, wait, check := flags.Bool("json", false, ""), flags.Bool("wait", false, ""), flags.Bool("check", false, "")
	timeout := flags.Duration("timeout", 20*time.Minute, "")
	if _, err := parse(flags, args); err != nil {
		return err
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
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the bootstrap has no config yet; wait for it with --wait, or see journalctl -u routerd-bootstrap")
	} else if err != nil {
		return err
	}
	if err := show(stdout, s, *asJSON); err != nil || !*check || s.Result == status.OK {
		return err
	}
	return fmt.Errorf("the result is %s", s.Result)
}

func show(stdout io.Writer, s status.Status, asJSON bool) (err error) {
	if asJSON {
		_, err = stdout.Write(s.JSON())
	} else {
		_, err = io.WriteString(stdout, s.Text())
	}
	return err
}
