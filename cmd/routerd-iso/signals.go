package main

import (
	"context"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"
)

// interruptKey finds, in the app's Metadata, the function that cancels its context.
const interruptKey = "interrupt"

// catchSignals makes a signal cancel the command's context, so that it can clean
// up. Until then a signal ends the program at once. A command calls this after
// reading its input, because no context ends a wait on a terminal or a pipe.
func catchSignals(c *cli.Context) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	interrupt := c.App.Metadata[interruptKey].(context.CancelFunc)
	go func() {
		<-signals
		interrupt()
	}()
}

// catchSignalsUnlessPiped is for a command that reads its input as it goes.
func catchSignalsUnlessPiped(c *cli.Context) {
	isPiped := func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice|fs.ModeSocket) != 0
	}
	if !slices.ContainsFunc(inputPaths(c), isPiped) {
		catchSignals(c)
	}
}
