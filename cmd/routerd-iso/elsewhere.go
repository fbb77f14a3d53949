//go:build !linux

package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

const (
	toBuild = "Debian's or Ubuntu's package tools"
	toBoot  = "QEMU"
)

func buildCommand() *cli.Command  { return needsLinux("build", "build an image", toBuild) }
func lockCommand() *cli.Command   { return needsLinux("lock", "pin an image's packages", toBuild) }
func doctorCommand() *cli.Command { return needsLinux("doctor", "check a build host", toBuild) }
func runCommand() *cli.Command    { return needsLinux("run", "boot an image", toBoot) }
func labCommand() *cli.Command    { return needsLinux("lab", "boot a fleet", toBoot) }

func needsLinux(name, job, tools string) *cli.Command {
	return &cli.Command{
		Name: name, Usage: job + " (needs Linux)", SkipFlagParsing: true,
		Action: func(*cli.Context) error {
			return fmt.Errorf("cannot %s here: that needs Linux with %s, as in WSL 2, a VM or CI; the commands for seeds and fleets all work here", job, tools)
		},
	}
}
