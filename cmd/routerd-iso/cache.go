package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/progress"
)

func cacheDirFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "cache-dir", Usage: "keep downloads and layers in `DIR`", DefaultText: "$XDG_CACHE_HOME/routerd-iso",
		EnvVars: []string{"ROUTERD_ISO_CACHE_DIR"}, TakesFile: true,
	}
}

func cacheDir(c *cli.Context) (string, error) {
	if dir := c.String("cache-dir"); dir != "" {
		return dir, nil
	}
	return cache.DefaultDir()
}

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name:  "cache",
		Usage: "show or shrink the cache of packages and layers",
		Subcommands: []*cli.Command{{
			Name:   "info",
			Usage:  "show what the cache holds",
			Flags:  []cli.Flag{cacheDirFlag(), jsonFlag()},
			Action: func(c *cli.Context) error { return reportCache(c, "in", cache.Stat) },
		}, {
			Name:  "prune",
			Usage: "remove what no recent build has used",
			Description: `Waits for running builds to end.

  routerd-iso cache prune --older-than 1h`,
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "older-than", Value: "14d", Usage: "remove what has not been used for `DURATION`, such as 14d or 90m"},
				&cli.BoolFlag{Name: "all", Usage: "remove everything"},
				cacheDirFlag(), jsonFlag(),
			},
			Action: runPrune,
		}},
	}
}

func runPrune(c *cli.Context) error {
	age, ok := parseAge(c.String("older-than"))
	if !ok {
		return usagef(c, "--older-than must be a duration of 0 or more, such as 14d or 90m")
	}
	since := time.Now().Add(-age)
	if c.Bool("all") {
		since = time.Now().AddDate(100, 0, 0)
	}
	catchSignals(c)
	return reportCache(c, "removed from", func(dir string) (cache.Info, error) { return cache.Prune(c.Context, dir, since) })
}

// parseAge takes whole days, besides Go's durations.
func parseAge(text string) (time.Duration, bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

func reportCache(c *cli.Context, preposition string, look func(dir string) (cache.Info, error)) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	dir, err := cacheDir(c)
	if err != nil {
		return err
	}
	info, err := look(dir)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, info)
	}
	row := func(name string, u cache.Usage) {
		fmt.Fprintf(c.App.Writer, "%-10s %5d %10s\n", name, u.Count, progress.Bytes(u.Size))
	}
	row("downloads", info.Downloads)
	row("layers", info.Layers)
	row("locks", info.Locks)
	fmt.Fprintf(c.App.Writer, "%s %s %s\n", progress.Bytes(info.Downloads.Size+info.Layers.Size+info.Locks.Size), preposition, info.Dir)
	return nil
}
