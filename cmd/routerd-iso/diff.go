package main

import (
	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/inspect"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show how two images, or two locks, differ",
		ArgsUsage: "A B",
		Description: `Lists settings, packages, payload, overlay files and size. Exits with status 0
whether or not they differ.

  routerd-iso diff last-week.iso today.iso
  routerd-iso diff <(git show main:image.lock.json) image.lock.json`,
		Flags: []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 2, 2); err != nil {
				return err
			}
			catchSignalsUnlessPiped(c)
			difference, err := inspect.Diff(c.Context, c.Args().Get(0), c.Args().Get(1))
			if err != nil {
				return err
			}
			return printReport(c, difference)
		},
	}
}
