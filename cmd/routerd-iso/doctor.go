//go:build linux

package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/host"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "say what this host lacks, and the command that fixes it",
		Description: "Exits with status 1 if the default image cannot be built here.",
		Flags:       []cli.Flag{cacheDirFlag(), jsonFlag()},
		Action:      runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	dir, err := cacheDir(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	report, err := host.Doctor(c.Context, dir)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = printJSON(c, report)
	} else {
		printDoctor(c, report)
	}
	if err == nil && !report.OK {
		return exitStatus(1)
	}
	return err
}

func printDoctor(c *cli.Context, report host.Report) {
	for _, check := range report.Checks {
		state, detail := "ok", check.Detail
		switch {
		case check.OK:
		case check.NeededFor == "":
			state = "MISSING"
		default:
			state, detail = "absent", detail+"; needed only for "+check.NeededFor
		}
		fmt.Fprintf(c.App.Writer, "%-8s %-19s %s\n", state, check.Name, detail)
	}
	if report.Fix != "" {
		fmt.Fprintf(c.App.Writer, "\nTo install what is missing:\n  %s\n", report.Fix)
	}
}
