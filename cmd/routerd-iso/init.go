package main

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:      "init",
		Usage:     "write a starter image.yaml and fleet.yaml",
		ArgsUsage: "[DIR]",
		Flags:     []cli.Flag{forceFlag()},
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 0, 1); err != nil {
				return err
			}
			paths, err := builder.Init(cmp.Or(c.Args().First(), "."), c.Bool("force"))
			for _, path := range paths {
				fmt.Fprintln(c.App.Writer, path)
			}
			return err
		},
	}
}
