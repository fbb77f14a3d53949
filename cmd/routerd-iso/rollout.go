package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/platform"
	"github.com/routerd-iso/routerd-iso/internal/rollout"
)

func rolloutCommand() *cli.Command {
	return &cli.Command{
		Name:      "rollout",
		Usage:     "publish the orders that 'fleet --stage' held back, in waves",
		ArgsUsage: "DIR",
		Description: `Waits for each wave to report its new order as ok. It stops at the first node that goes
back, fails or falls silent, and exits with 1. Run it again to go on.

   routerd-iso rollout out
   routerd-iso rollout out --canary 2 --batch 10 --publish 'rsync -a out/www/ web:/srv/routerd/'`,
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "canary", Value: 1, Usage: "start with a wave of `N` nodes"},
			&cli.StringFlag{Name: "batch", Value: "25%", Usage: "go on in waves of this `SIZE`: a number of nodes, or a share such as 10%"},
			&cli.DurationFlag{Name: "timeout", Value: 15 * time.Minute, Usage: "stop if a wave is not ok after `DURATION`; 0 is never"},
			&cli.StringFlag{Name: "publish", Usage: "run the shell `COMMAND` when a wave's orders are in www/, to copy them elsewhere"},
			&cli.StringSliceFlag{Name: "first", Usage: "take the node `NAME` before the others; may be repeated"},
			&cli.StringSliceFlag{Name: "skip", Usage: "leave the node `NAME` out; may be repeated"},
			&cli.StringFlag{Name: "server", Usage: "read the reports from serve's admin `URL`, if it runs on another machine"},
			databaseFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "list the waves, and publish nothing"},
			jsonFlag(),
		},
		Action: runRollout,
	}
}

func runRollout(c *cli.Context) error {
	opts, err := rolloutOptions(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	nodes, err := rollout.Run(c.Context, opts)
	if err != nil && nodes == nil {
		return err
	}
	return cmp.Or(err, printReport(c, rolloutReport{opts.DryRun, append([]*rollout.Node{}, nodes...)}))
}

func rolloutOptions(c *cli.Context) (opts rollout.Options, err error) {
	if err := cmp.Or(wantArgs(c, 1, 1), refuseEmpty(c)); err != nil {
		return opts, err
	}
	opts = rollout.Options{
		Dir: c.Args().First(), Canary: c.Int("canary"), First: c.StringSlice("first"), Skip: c.StringSlice("skip"),
		Timeout: c.Duration("timeout"), Poll: time.Second, DryRun: c.Bool("dry-run"), Progress: c.App.ErrWriter,
		Reports: func(ctx context.Context) ([]monitor.Node, error) {
			return monitor.Read(ctx, cmp.Or(c.String("server"), c.Args().First()), c.String("db"))
		},
	}
	if c.IsSet("publish") {
		opts.Publish = func(ctx context.Context) error { return runPublish(ctx, c.String("publish"), c.App.ErrWriter) }
	}
	switch opts.Batch, err = rollout.ParseBatch(c.String("batch")); {
	case err != nil:
		return opts, usagef(c, "--batch: %v", err)
	case opts.Canary < 0 || opts.Timeout < 0:
		return opts, usagef(c, "--canary and --timeout cannot be negative")
	case c.IsSet("server") && (c.IsSet("db") || !monitor.IsURL(c.String("server"))):
		return opts, usagef(c, "--server takes a URL such as http://127.0.0.1:8081, and does not go with --db")
	}
	return opts, nil
}

// runPublish leaves the command the terminal, where ssh may ask for a passphrase.
func runPublish(ctx context.Context, command string, output io.Writer) error {
	line := platform.Shell(command)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	// ssh's shared connection outlives a command that has succeeded, and keeps its output open.
	if err := cmd.Run(); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("stopped, as the command of --publish failed: %w", err)
	}
	return nil
}

type rolloutReport struct {
	DryRun bool            `json:"dry_run"`
	Nodes  []*rollout.Node `json:"nodes"`
}

func (r rolloutReport) Print(w io.Writer) error {
	out, counts := bufio.NewWriter(w), map[rollout.State]int{}
	for _, n := range r.Nodes {
		if counts[n.State]++; r.DryRun && n.Wave > 0 {
			fmt.Fprintf(out, "wave %d: %s\n", n.Wave, n.Hostname)
		}
	}
	if len(r.Nodes) == 0 {
		fmt.Fprintln(out, "no order is staged")
	} else {
		fmt.Fprintf(out, "%d ok, %d failed, %d without a verdict, %d still staged, %d skipped\n",
			counts[rollout.OK], counts[rollout.Failed], counts[rollout.Published], counts[rollout.Staged], counts[rollout.Skipped])
	}
	return out.Flush()
}
