package main

import (
	"fmt"
	"os/exec"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/explain"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:  "explain",
		Usage: "say what a node would do, without booting it",
		Description: `Runs the node's own deciding code on the disks given, and prints what the node would become
and report. Without --check the exit status is 0 whatever the verdict. Nothing is fetched without --fetch.

   routerd-iso explain --seed cidata.iso --fetch
   routerd-iso explain --seed user-data.yaml --config-disk config.iso --image routerd-live.iso --json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "seed", Usage: "a seed disk, a folder, or a bare user-data `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "config-disk", Usage: "a config disk, as a `FILE` or a folder", TakesFile: true},
			&cli.StringFlag{Name: "state-disk", Usage: "a cleanly unmounted state disk, as a `FILE` or a folder", TakesFile: true},
			&cli.StringFlag{Name: "image", Usage: "take routerd, trusted keys, the default config and any embedded seed from this ISO or raw `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "mac", Usage: "the node has a card with this `ADDRESS`, or NAME=ADDRESS; may be repeated"},
			&cli.StringFlag{Name: "routerd", Usage: "check each config with `PROGRAM` validate, instead of the image's routerd", TakesFile: true},
			&cli.BoolFlag{Name: "fetch", Usage: "fetch and check config_url"},
			&cli.StringFlag{Name: "serve", Usage: "fetch from `DIR` alone, shown as " + vm.ServerURL + "/ as by the run command", TakesFile: true},
			cacheDirFlag(),
			&cli.BoolFlag{Name: "check", Usage: "exit 1 unless the result would be ok"},
			jsonFlag(),
		},
		Action: runExplain,
	}
}

func runExplain(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	if err := refuseEmpty(c, "cache-dir"); err != nil {
		return err
	}
	opts := explain.Options{
		Seed: c.String("seed"), ConfigDisk: c.String("config-disk"), StateDisk: c.String("state-disk"),
		Image: c.String("image"), MACs: c.StringSlice("mac"), Routerd: c.String("routerd"),
		Fetch: c.Bool("fetch") || c.String("serve") != "", Serve: c.String("serve"), CacheDir: c.String("cache-dir"),
	}
	if opts.Routerd != "" {
		if _, err := exec.LookPath(opts.Routerd); err != nil {
			return fmt.Errorf("cannot use --routerd: %w", err)
		}
	}
	catchSignalsUnlessPiped(c)
	s, err := explain.Foresee(c.Context, opts)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		_, err = c.App.Writer.Write(s.JSON())
	} else {
		_, err = fmt.Fprint(c.App.Writer, s.Text())
	}
	if err == nil && c.Bool("check") && s.Status.Result != status.OK {
		return fmt.Errorf("the result would be %s", s.Status.Result)
	}
	return err
}
