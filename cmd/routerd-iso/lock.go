//go:build linux

package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder"
	"github.com/routerd-iso/routerd-iso/builder/progress"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:  "lock",
		Usage: "pin today's packages in image.lock.json",
		Description: `Writes the lock beside the spec, and prints what changed. Commit it.

  routerd-iso lock && routerd-iso build --locked`,
		Flags:  append(specFlags(), jsonFlag()),
		Action: runLock,
	}
}

func runLock(c *cli.Context) (err error) {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	var o builder.LockOptions
	if o.Spec, err = loadSpec(c); err != nil {
		return err
	}
	if o.CacheDir, err = cacheDir(c); err != nil {
		return err
	}
	catchSignals(c)
	o.Report = progress.New(c.App.ErrWriter)
	result, err := builder.Lock(c.Context, o)
	o.Report.Close()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, result)
	}
	for _, change := range result.Changes {
		fmt.Fprintln(c.App.Writer, change)
	}
	how := fmt.Sprintf("%d changed", len(result.Changes))
	if result.Created {
		how = "new"
	}
	fmt.Fprintf(c.App.Writer, "%s: %d packages, %s\n", result.Path, result.Packages, how)
	return nil
}
