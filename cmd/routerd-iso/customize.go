package main

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

func customizeCommand() *cli.Command {
	return &cli.Command{
		Name:      "customize",
		Usage:     "copy an image with one node's seed inside it, for a box with one USB port",
		ArgsUsage: "IMAGE",
		Description: `Nothing is rebuilt. A seed or config disk that is attached later still wins.

   routerd-iso customize routerd-live.iso --seed rt07.iso --config configs/rt07 -o rt07-live.iso`,
		Flags: []cli.Flag{
			outputFlag("write the node's image to `FILE`"),
			&cli.StringFlag{Name: "seed", Usage: "embed `SEED`: a disk, a folder or a user-data file", TakesFile: true},
			&cli.StringFlag{Name: "config", Aliases: []string{"config-disk"}, Usage: "also embed `CONFIG`: a folder, router.yaml, bundle or config disk", TakesFile: true},
			allowSecretsFlag(),
		},
		Action: runCustomize,
	}
}

func runCustomize(c *cli.Context) error {
	if err := wantOutputAndArgs(c, 1); err != nil {
		return err
	}
	if err := wantFlags(c, "seed"); err != nil {
		return err
	}
	image, output := c.Args().First(), c.String("output")
	if image == "-" {
		return usagef(c, "the image must be a file, not standard input")
	}
	if err := protectInputs(c, output, ""); err != nil {
		return err
	}
	files, config, err := readEmbedded(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	write := func(w io.Writer) error { return seed.Customize(c.Context, w, image, files, config) }
	if output == "-" {
		return write(c.App.Writer)
	}
	return outfile.Write(output, 0o600, write)
}

func readEmbedded(c *cli.Context) (files, config disk.Files, err error) {
	files, problems, err := seed.ReadFiles(c.String("seed"), c.Bool("allow-secrets"))
	if err != nil {
		return nil, nil, err
	}
	if c.IsSet("config") {
		configDisk, err := seed.LoadConfigDisk(c.String("config"))
		if err != nil {
			return nil, nil, err
		}
		problems = slices.Concat(problems, configDisk.Check(), configDisk.Identify("", nil, c.Bool("allow-secrets")), configDisk.CheckNode(seed.Hostname(files)))
		config = configDisk.Files
	}
	return files, config, showProblems(c, problems)
}
