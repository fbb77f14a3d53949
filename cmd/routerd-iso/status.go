package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

const watchInterval = 2 * time.Second

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "show what each node of a fleet runs and how it is doing, worst first",
		ArgsUsage: "DIR|URL",
		Description: `Reads the reports that serve has collected, from the fleet's folder or from serve's admin address.

   routerd-iso status out
   routerd-iso status http://127.0.0.1:8081 --check
   timeout 10m routerd-iso status out --watch --check`,
		Flags: []cli.Flag{
			jsonFlag(),
			&cli.BoolFlag{Name: "check", Usage: "exit 1 unless every node is ok"},
			&cli.BoolFlag{Name: "watch", Usage: "keep showing the changes; with --check, until every node is ok"},
			databaseFlag(),
		},
		Action: runStatus,
	}
}

func runStatus(c *cli.Context) error {
	if err := cmp.Or(wantArgs(c, 1, 1), refuseEmpty(c)); err != nil {
		return err
	}
	if c.IsSet("db") && monitor.IsURL(c.Args().First()) {
		return usagef(c, "--db goes with a folder, not with a URL")
	}
	fleet, err := readStatus(c)
	switch {
	case err != nil:
		return err
	case c.Bool("watch"):
		return watchStatus(c, fleet)
	}
	return cmp.Or(printReport(c, fleet), checkStatus(c, fleet))
}

func readStatus(c *cli.Context) (monitor.Fleet, error) {
	nodes, err := monitor.Read(c.Context, c.Args().First(), c.String("db"))
	return monitor.Sum(nodes), err
}

// checkStatus names the worst of the nodes that are not ok, if --check was given.
func checkStatus(c *cli.Context, fleet monitor.Fleet) error {
	const most = 10
	var names []string
	for _, n := range fleet.Nodes {
		if n.State != monitor.OK && c.Bool("check") {
			names = append(names, status.Printable(fmt.Sprintf("%s (%s)", n.Hostname, n.State)))
		}
	}
	if len(names) == 0 {
		return nil
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return fmt.Errorf("not ok: %s", strings.Join(names, ", "))
}

// watchStatus outlasts a restart of the server.
func watchStatus(c *cli.Context, fleet monitor.Fleet) error {
	catchSignals(c)
	var (
		screen  = watcher{c: c}
		failure error
	)
	for {
		if err := screen.show(fleet, failure); err != nil {
			return err
		}
		verdict := checkStatus(c, fleet)
		if c.Bool("check") && verdict == nil {
			return nil
		}
		select {
		case <-c.Done():
		case <-time.After(watchInterval):
		}
		fresh, err := readStatus(c)
		if c.Err() != nil {
			return interruptedWatch(c, verdict)
		}
		if failure = err; err == nil {
			fleet = fresh
		}
	}
}

func interruptedWatch(c *cli.Context, verdict error) error {
	if verdict == nil {
		return nil
	}
	fmt.Fprintf(c.App.ErrWriter, "routerd-iso: %v\n", verdict)
	return exitStatus(1)
}
