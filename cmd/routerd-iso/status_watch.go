package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

// watcher redraws a terminal, and prints to anything else only when a node has changed.
type watcher struct {
	c             *cli.Context
	shown, failed string
}

// show is given the last fleet that could be read and, if that is outdated, why.
func (w *watcher) show(fleet monitor.Fleet, failure error) error {
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && height > 2 && !w.c.Bool("json") {
		return w.redraw(fleet, failure, width, height)
	}
	if failure != nil && failure.Error() != w.failed {
		fmt.Fprintf(w.c.App.ErrWriter, "routerd-iso: %v\n", failure)
	}
	w.failed = fmt.Sprint(failure)
	var gist strings.Builder
	for _, n := range fleet.Nodes {
		fmt.Fprintln(&gist, n.Hostname, n.State, n.Since, n.Wanted, n.Notes())
	}
	if gist.String() == w.shown {
		return nil
	}
	w.shown = gist.String()
	return printReport(w.c, fleet)
}

// redraw shows as many of the worst nodes as fit, above the summary.
func (w *watcher) redraw(fleet monitor.Fleet, failure error, width, height int) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	var table, screen strings.Builder
	_ = fleet.Print(&table) // A Builder takes every write.
	lines := strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n")
	last := fleet.Line()
	if failure != nil {
		last = "OUT OF DATE: " + failure.Error()
	}
	for _, line := range append(lines[:min(len(lines)-1, height-2)], last) {
		fmt.Fprintf(&screen, "%.*s%s\n", width-1, line, clearLine)
	}
	_, err := fmt.Fprint(w.c.App.Writer, home+screen.String()+clearBelow)
	return err
}
