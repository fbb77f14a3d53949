package main

import (
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

func bundleCommand() *cli.Command {
	return &cli.Command{
		Name:      "bundle",
		Usage:     "pack router.yaml and secrets/ into one object for config_url",
		ArgsUsage: "DIR|router.yaml",
		Description: `Checks router.yaml, writes the bundle, and prints its SHA-256 for config_sha256.
The same input always gives the same bytes. The output's name chooses the format:
.tar, .tar.gz, or else .tar.zst.

   routerd-iso bundle configs/rt07 --node rt07 --config-version 12 --sign-key release.key -o rt07.tar.zst`,
		Flags: []cli.Flag{
			outputFlag("write the bundle to `FILE`"),
			&cli.StringFlag{Name: "node", Usage: "let only the node named `HOSTNAME` install it"},
			&cli.StringFlag{Name: "config-version", Usage: "number it `N`: a node refuses a signed bundle with a lower number than its last"},
			&cli.StringFlag{Name: "sign-key", Usage: "sign it with the minisign key in `FILE`, into OUTPUT" + sign.Extension, TakesFile: true},
			jsonFlag(),
		},
		Action: runBundle,
	}
}

func runBundle(c *cli.Context) error {
	options, err := bundleOptions(c)
	if err != nil {
		return err
	}
	packed, err := pack.Make(options)
	if err != nil {
		return err
	}
	for _, warning := range packed.Warnings {
		fmt.Fprintf(c.App.ErrWriter, "warning: %v\n", warning)
	}
	if options.Output == "-" {
		fmt.Fprintf(c.App.ErrWriter, "%s  -\n", packed.SHA256)
		return writeOutput(c, "-", packed.Data, 0)
	}
	if err := packed.Write(); err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, packed)
	}
	_, err = fmt.Fprintf(c.App.Writer, "%s  %s\n", packed.SHA256, packed.File)
	return err
}

func bundleOptions(c *cli.Context) (pack.Options, error) {
	options := pack.Options{Source: c.Args().First(), Stdin: c.App.Reader, Output: c.String("output"), Node: c.String("node")}
	if err := wantOutputAndArgs(c, 1); err != nil {
		return options, err
	}
	if err := protectInputs(c, options.Output, ""); err != nil {
		return options, err
	}
	if err := protectInputs(c, options.Output+sign.Extension, ""); err != nil {
		return options, err
	}
	if options.Output == "-" && (c.IsSet("sign-key") || c.Bool("json")) {
		return options, usagef(c, "--sign-key and --json need -o to name a file")
	}
	if c.IsSet("config-version") {
		// cli's integer flags would read 010 as 8.
		version, err := strconv.ParseInt(c.String("config-version"), 10, 64)
		if err != nil || version < 0 {
			return options, usagef(c, "--config-version must be a whole number, 0 or more")
		}
		options.Version = &version
	}
	var err error
	if c.IsSet("sign-key") {
		options.Key, err = sign.LoadKey(c.String("sign-key"), sign.Prompt)
	}
	return options, err
}
