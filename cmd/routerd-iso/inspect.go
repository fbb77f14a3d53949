package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/inspect"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "describe a seed, config disk, bundle or image, without showing any document in it",
		ArgsUsage: "FILE",
		Description: `A seed may come from any tool, and be a disk, a folder or a bare user-data file.

   routerd-iso inspect rt07.iso --json | jq -r .user_data.sha256`,
		Flags:  []cli.Flag{jsonFlag()},
		Action: runInspect,
	}
}

func runInspect(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	catchSignalsUnlessPiped(c)
	var report printable
	path := c.Args().First()
	report, err := inspect.Describe(c.Context, path)
	if errors.Is(err, inspect.ErrNotImage) || path == "-" {
		report, err = seed.Inspect(path)
	}
	if err != nil {
		return err
	}
	return printReport(c, report)
}
