//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/lab"
)

func labCommand() *cli.Command {
	return &cli.Command{
		Name:      "lab",
		Usage:     "boot a whole fleet in QEMU, with cables between its nodes",
		ArgsUsage: "FLEET.yaml|NODES.csv [-- COMMAND...]",
		Description: `Each node gets its real seed and disks, and a card for each of its links. Once every node
has its verdict, COMMAND runs on this host, and its exit status is lab's. Without one,
the lab runs until Ctrl-C.

   routerd-iso lab fleet.yaml --image routerd-live.iso -- ./check.sh
   routerd-iso lab exec branch -- ping -c 1 192.168.10.1`,
		Flags:       labFlags(),
		Subcommands: []*cli.Command{labExecCommand(), labPowerCommand(), labLinkCommand()},
		Action:      runLab,
	}
}

func labFlags() []cli.Flag {
	return slices.Concat(
		[]cli.Flag{&cli.StringFlag{Name: "image", Usage: "boot every node from the image `FILE`", TakesFile: true}},
		slices.DeleteFunc(fleetFlags(), func(f cli.Flag) bool { return f.Names()[0] == "image" }),
		[]cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the lab's seeds and www/ to `DIR`, and keep them", TakesFile: true},
			&cli.StringSliceFlag{Name: "node", Usage: "boot only the node `NAME`; may be repeated"},
			&cli.IntFlag{Name: "web-port", Usage: "let your own server, at this `PORT` of 127.0.0.1, answer the nodes", DefaultText: "the lab's own server"},
			&cli.StringFlag{Name: "console-logs", Usage: "copy each serial console to a file in `DIR`", TakesFile: true},
			&cli.DurationFlag{Name: "timeout", Value: commandTimeout, Usage: "fail if a node has no verdict after `DURATION`; 0 is never"},
			&cli.StringFlag{Name: "memory", Value: "1024", Usage: "`SIZE` of each node's memory in MiB, or with M or G"},
			&cli.IntFlag{Name: "cpus", Value: 1, Usage: "`NUMBER` of CPUs in each node"},
			accelFlag(),
		},
	)
}

func runLab(c *cli.Context) error {
	opts, err := labOptions(c)
	if err != nil {
		return err
	}
	if err := findHostCommand(c); err != nil {
		return err
	}
	dir, err := lab.NewDir()
	if err != nil {
		return err
	}
	defer dir.Remove()
	opts.Fleet = cmp.Or(c.String("output"), filepath.Join(dir.Path, "fleet"))
	if err := writeLabFleet(c, opts.Fleet); err != nil {
		return err
	}
	running, err := lab.Start(c.Context, dir, opts)
	if err != nil {
		return err
	}
	defer running.Close()
	if err := awaitVerdicts(c, running); err != nil {
		return err
	}
	if c.NArg() > 1 {
		return runHostCommand(c, lab.Env+"="+dir.Path)
	}
	fmt.Fprintf(c.App.ErrWriter, "the lab is up (%s=%s); use 'routerd-iso lab exec NODE -- COMMAND', and end it with Ctrl-C\n", lab.Env, dir.Path)
	<-c.Done()
	return nil
}

func labOptions(c *cli.Context) (opts lab.Options, err error) {
	if err := cmp.Or(wantArgs(c, 1, -1), refuseEmpty(c, "cache-dir"), wantFlags(c, "image")); err != nil {
		return opts, err
	}
	opts = lab.Options{
		Only: c.StringSlice("node"), ConsoleLogs: c.String("console-logs"), WebPort: c.Int("web-port"),
		Machine: vm.Options{Image: vm.Disk{Path: c.String("image")}, Accel: vm.Accel(c.String("accel")), CPUs: c.Int("cpus"), Notes: c.App.ErrWriter},
	}
	opts.Machine.MemoryMiB, err = parseMemory(c.String("memory"))
	if err := cmp.Or(err, checkTimeout(c), opts.Machine.Check()); err != nil {
		return opts, usagef(c, "%v", err)
	}
	if c.IsSet("web-port") && (opts.WebPort < 1 || opts.WebPort > math.MaxUint16) {
		return opts, usagef(c, "--web-port must be from 1 to %d", math.MaxUint16)
	}
	if _, err := os.Stat(c.String("image")); err != nil {
		return opts, fmt.Errorf("cannot boot %s: %w", c.String("image"), errors.Unwrap(err))
	}
	return opts, nil
}

func writeLabFleet(c *cli.Context, output string) error {
	opts, err := fleetOptions(c)
	if err != nil {
		return err
	}
	data, err := readFleet(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	opts.Output, opts.BaseURL = output, lab.BaseURL(c.Args().First(), data, opts.BaseURL)
	result, err := fleet.Write(c.Context, c.Args().First(), data, opts)
	if err != nil {
		return err
	}
	return showProblems(c, result.Problems)
}

func awaitVerdicts(c *cli.Context, running *lab.Lab) error {
	ctx, cancel := withTimeout(c.Context, c.Duration("timeout"))
	defer cancel()
	fmt.Fprintln(c.App.ErrWriter, "waiting for every node's verdict")
	verdicts, err := running.Wait(ctx)
	if err != nil {
		return err
	}
	for _, v := range verdicts {
		line := fmt.Sprintf("%s: result=%s config=%s", v.Node, v.Status.Result, v.Status.Config.Source)
		if v.SSH != "" {
			line += " ssh=" + v.SSH
		}
		fmt.Fprintln(c.App.ErrWriter, line)
		for _, problem := range v.Status.Problems {
			fmt.Fprintf(c.App.ErrWriter, "  %s: %v\n", problem.Severity, problem)
		}
	}
	return nil
}
