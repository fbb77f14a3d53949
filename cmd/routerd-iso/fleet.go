package main

import (
	"bufio"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

func fleetCommand() *cli.Command {
	return &cli.Command{
		Name:      "fleet",
		Usage:     "write every node's seed, config and attach commands from one list",
		ArgsUsage: "FLEET.yaml|NODES.csv",
		Description: `Writes a folder for each node, www/ to upload to the base URL, and manifest.json.
Nothing is written unless every node is valid, and a rerun rewrites only what changed.

   routerd-iso fleet fleet.yaml --image routerd-live.iso --sign-key release.key -o out/fleet
   routerd-iso fleet nodes.csv --base-url https://config.example.net/routerd --dry-run -o out/fleet`,
		Flags: slices.Concat(
			[]cli.Flag{outputFlag("write to the folder `DIR`")},
			fleetFlags(),
			[]cli.Flag{
				&cli.BoolFlag{Name: "stage", Usage: "hold changed orders back, for 'routerd-iso rollout' to publish in waves"},
				&cli.StringFlag{Name: "old-sign-key", Usage: "retire the minisign key in `FILE`, and have followers trust that of --sign-key", TakesFile: true},
				&cli.BoolFlag{Name: "dry-run", Usage: "say what would change, and write nothing"},
				jsonFlag(),
			},
		),
		Action: runFleet,
	}
}

// fleetFlags are those that lab takes too.
func fleetFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "base-url", Usage: "say that www/ is served at `URL`, whatever the file says"},
		&cli.StringFlag{Name: "sign-key", Usage: "sign the bundles and orders with the minisign key in `FILE`", TakesFile: true},
		&cli.StringSliceFlag{Name: "identity", Aliases: []string{"i"}, Usage: "open age-encrypted inputs with the key in `FILE`; may be repeated", TakesFile: true},
		&cli.BoolFlag{Name: "allow-secrets", Usage: "let secrets into user-data, and secrets/ or an encrypted router.yaml into www/"},
		&cli.BoolFlag{Name: "make-host-keys", Usage: "create the missing SSH host keys, in host-keys/ beside the fleet file"},
		checkImageFlag(),
		cacheDirFlag(),
	}
}

func runFleet(c *cli.Context) error {
	if err := wantOutputAndArgs(c, 1, "cache-dir"); err != nil {
		return err
	}
	opts, err := fleetOptions(c)
	if err != nil {
		return err
	}
	data, err := readFleet(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	// A node leaves thirty times as much garbage as is kept of it. This takes a tenth off the time.
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	result, err := fleet.Write(c.Context, c.Args().First(), data, opts)
	if err != nil {
		return err
	}
	invalid := showProblems(c, result.Problems)
	if c.Bool("json") {
		err = printJSON(c, result)
	} else if invalid == nil {
		err = printChanges(c.App.Writer, result)
	}
	if invalid != nil {
		fmt.Fprintln(c.App.ErrWriter, "routerd-iso: nothing was written")
		return invalid
	}
	return err
}

// readFleet reads the file that the first argument names.
func readFleet(c *cli.Context) (data []byte, err error) {
	name := c.Args().First()
	if name == "-" {
		data, err = io.ReadAll(io.LimitReader(c.App.Reader, fleet.MaxSize+1))
	} else {
		data, err = yamldoc.ReadFile(name, yamldoc.Options{MaxSize: fleet.MaxSize})
	}
	if err != nil {
		return nil, seed.Unreadable("the fleet file", name, err)
	}
	return data, nil
}

func fleetOptions(c *cli.Context) (opts fleet.Options, err error) {
	opts = fleet.Options{
		Output: c.String("output"), BaseURL: c.String("base-url"), Identities: c.StringSlice("identity"),
		AllowSecrets: c.Bool("allow-secrets"), DryRun: c.Bool("dry-run"), Image: c.String("image"), CacheDir: c.String("cache-dir"),
		Stage: c.Bool("stage"), MakeHostKeys: c.Bool("make-host-keys"),
		// A lab without -o writes to a folder that no run comes back to.
		Remember: c.String("output") != "",
	}
	if opts.Output == "-" {
		return opts, usagef(c, "-o must name a folder")
	}
	if c.IsSet("sign-key") {
		opts.Key, err = sign.LoadKey(c.String("sign-key"), sign.Prompt)
	}
	if c.IsSet("old-sign-key") && err == nil {
		opts.OldKey, err = sign.LoadKey(c.String("old-sign-key"), sign.Prompt)
	}
	return opts, err
}

func printChanges(w io.Writer, result *fleet.Result) error {
	out, counts := bufio.NewWriter(w), map[fleet.Status]int{}
	for _, path := range result.Inputs {
		fmt.Fprintf(out, "wrote %s\n", path)
	}
	staged := 0
	for _, node := range result.Nodes {
		if counts[node.Status]++; node.Staged {
			staged++
		}
		switch node.Status {
		case fleet.Created:
			fmt.Fprintf(out, "created %s\n", node.Hostname)
		case fleet.Changed:
			fmt.Fprintf(out, "changed %s: %s\n", node.Hostname, strings.Join(node.Files, " "))
		case fleet.Dropped:
			fmt.Fprintf(out, "dropped %s: it is no longer in the fleet, and its files are left as they are\n", node.Hostname)
		case fleet.Unchanged:
		}
	}
	fmt.Fprintf(out, "%d created, %d changed, %d unchanged", counts[fleet.Created], counts[fleet.Changed], counts[fleet.Unchanged])
	if staged > 0 {
		fmt.Fprintf(out, "; %d staged for 'routerd-iso rollout'", staged)
	}
	if result.DryRun {
		fmt.Fprint(out, " (dry run: nothing was written)")
	}
	fmt.Fprintln(out)
	return out.Flush()
}
