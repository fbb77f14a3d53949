//go:build linux

package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/internal/lab"
)

func labExecCommand() *cli.Command {
	return &cli.Command{
		Name:      "exec",
		Usage:     "run a command as root on a node of the running lab",
		ArgsUsage: "NODE -- COMMAND...",
		Description: `Waits for a node that is booting, and passes on the command's output and exit status.

   routerd-iso lab exec branch -- ip route
   routerd-iso lab exec branch -- reboot`,
		Flags: []cli.Flag{&cli.DurationFlag{Name: "timeout", Value: commandTimeout, Usage: "fail after `DURATION`; 0 is never"}},
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 2, -1); err != nil {
				return err
			}
			if err := checkTimeout(c); err != nil {
				return usagef(c, "%v", err)
			}
			return askLab(c, lab.Request{Action: lab.Exec, Command: c.Args().Tail()})
		},
	}
}

func labPowerCommand() *cli.Command {
	return &cli.Command{
		Name:      "power",
		Usage:     "cut a node's power, or switch it on again",
		ArgsUsage: "NODE off|on",
		Action: func(c *cli.Context) error {
			action, err := pickAction(c, 2, map[string]lab.Action{"off": lab.PowerOff, "on": lab.PowerOn})
			if err != nil {
				return err
			}
			return askLab(c, lab.Request{Action: action})
		},
	}
}

func labLinkCommand() *cli.Command {
	return &cli.Command{
		Name:      "link",
		Usage:     "pull a node's cable, or plug it in again",
		ArgsUsage: "NODE LINK down|up",
		Action: func(c *cli.Context) error {
			action, err := pickAction(c, 3, map[string]lab.Action{"down": lab.LinkDown, "up": lab.LinkUp})
			if err != nil {
				return err
			}
			return askLab(c, lab.Request{Action: action, Link: c.Args().Get(1)})
		},
	}
}

// pickAction reads the last of so many arguments.
func pickAction(c *cli.Context, args int, actions map[string]lab.Action) (lab.Action, error) {
	word := c.Args().Get(args - 1)
	if err := wantArgs(c, args, args); err != nil || actions[word] == "" {
		return "", cmp.Or(err, usagef(c, "unexpected argument %q: want %s", word, c.Command.ArgsUsage))
	}
	return actions[word], nil
}

// askLab sends a request about the node that the first argument names.
func askLab(c *cli.Context, request lab.Request) error {
	ctx, cancel := withTimeout(c.Context, c.Duration("timeout"))
	defer cancel()
	request.Node = c.Args().First()
	result, err := lab.Send(ctx, request)
	if err != nil {
		return err
	}
	return passOn(c, result)
}
