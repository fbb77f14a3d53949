package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

func seedCommand() *cli.Command {
	return &cli.Command{
		Name:        "seed",
		Usage:       "write one node's seed, config disk or state disk",
		Subcommands: []*cli.Command{seedCidataCommand(), seedConfigCommand(), seedStateCommand()},
	}
}

func seedConfigCommand() *cli.Command {
	return &cli.Command{
		Name:      "config",
		Usage:     "write a ROUTERD_CONFIG disk, which carries a config without a network",
		ArgsUsage: "DIR|router.yaml",
		Description: `DIR holds router.yaml and secrets/, or routerd/hosts/HOSTNAME.yaml for several nodes.

   routerd-iso seed config configs/rt07 -o rt07-config.iso
   routerd-iso seed config router.yaml --hostname rt07 --ssh-key ops.pub --format vfat -o stick.img`,
		Flags: []cli.Flag{
			outputFlag("write the disk to `FILE`"),
			&cli.StringFlag{Name: "hostname", Usage: "name the node `NAME`, whatever its seed says"},
			sshKeyFlag(),
			&cli.StringFlag{Name: "format", Value: "iso", Usage: "the `FORMAT`: iso, ext4 or vfat"},
			allowSecretsFlag(),
		},
		Action: runSeedConfig,
	}
}

func runSeedConfig(c *cli.Context) error {
	if err := wantOutputAndArgs(c, 1); err != nil {
		return err
	}
	if err := protectInputs(c, c.String("output"), ""); err != nil {
		return err
	}
	format, err := seedFormat(c, seed.ISO, seed.Ext4, seed.FAT)
	if err != nil {
		return err
	}
	keyFiles, err := readFlagFiles(c, "ssh-key", c.StringSlice("ssh-key"))
	if err != nil {
		return err
	}
	config, err := seed.LoadConfigDisk(c.Args().First())
	if err != nil {
		return err
	}
	keys, problems := seed.ParseKeyFiles(keyFiles)
	problems = append(problems, config.Check()...)
	if !problems.HasErrors() {
		problems = append(problems, config.Identify(c.String("hostname"), keys, c.Bool("allow-secrets"))...)
		problems = append(problems, config.CheckNode("")...)
	}
	if err := showProblems(c, problems); err != nil {
		return err
	}
	catchSignals(c)
	return config.Write(c.Context, c.String("output"), format, c.App.Writer)
}

func seedStateCommand() *cli.Command {
	return &cli.Command{
		Name:  "state",
		Usage: "write an empty ROUTERD_STATE disk, on which a node keeps its host keys and last good config",
		Description: `The file is a sparse raw image.

   routerd-iso seed state -o rt07-state.img`,
		Flags: []cli.Flag{
			outputFlag("write the disk to `FILE`"),
			&cli.StringFlag{Name: "size", Value: "1G", Usage: "the disk's `SIZE`, from 16M to 1T"},
			forceFlag(),
		},
		Action: runSeedState,
	}
}

func runSeedState(c *cli.Context) error {
	if err := wantOutputAndArgs(c, 0); err != nil {
		return err
	}
	size, err := seed.ParseSize(c.String("size"))
	if err != nil {
		return usagef(c, "--size: %v", err)
	}
	if err := outfile.RefuseExisting(c.String("output"), c.Bool("force")); err != nil {
		return err
	}
	catchSignals(c)
	return seed.WriteState(c.Context, c.String("output"), size, c.App.Writer)
}

func sshKeyFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "ssh-key", Usage: "let the public keys in `FILE` log in; may be repeated", TakesFile: true}
}

func allowSecretsFlag() cli.Flag {
	return &cli.BoolFlag{Name: "allow-secrets", Usage: "let private keys and credentials into user-data"}
}

func seedFormat(c *cli.Context, formats ...seed.Format) (seed.Format, error) {
	format := seed.Format(strings.ToLower(c.String("format")))
	if !slices.Contains(formats, format) {
		return "", usagef(c, "--format must be one of %v", formats)
	}
	return format, nil
}

// readFlagFile reads the file that a flag names, or stdin for "-", up to one
// byte past what any document may have.
func readFlagFile(c *cli.Context, flag, path string) (data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(io.LimitReader(c.App.Reader, userdata.MaxEncodedSize+1))
	} else {
		data, err = yamldoc.ReadFile(path, yamldoc.Options{MaxSize: userdata.MaxEncodedSize})
	}
	if err != nil {
		return nil, seed.Unreadable("--"+flag, path, err)
	}
	return data, nil
}

// readFlagFiles reads every file that a flag names. It returns nil if the flag is not given.
func readFlagFiles(c *cli.Context, flag string, paths []string) (inputs []seed.Input, err error) {
	for _, path := range paths {
		input := seed.Input{Name: path}
		if path != "" {
			if input.Data, err = readFlagFile(c, flag, path); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// showProblems prints problems to stderr, and fails if one is an error.
func showProblems(c *cli.Context, problems diag.List) error {
	for _, problem := range problems {
		fmt.Fprintf(c.App.ErrWriter, "%s: %v\n", problem.Severity, problem)
	}
	if problems.HasErrors() {
		return exitStatus(1)
	}
	return nil
}
