package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// usageError is a mistake on the command line: exit status 2.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(c *cli.Context, format string, args ...any) error {
	return usageError(fmt.Sprintf(format, args...) + "; see '" + c.Command.HelpName + " --help'")
}

// wantArgs checks the number of arguments; most is -1 where there is no limit.
func wantArgs(c *cli.Context, least, most int) error {
	switch {
	case c.NArg() < least:
		return usagef(c, "missing argument: want %s", c.Command.ArgsUsage)
	case most >= 0 && c.NArg() > most:
		return usagef(c, "unexpected argument %q", c.Args().Get(most))
	}
	return nil
}

// wantFlags stands in for cli's Required, whose error cannot be told from a failure.
func wantFlags(c *cli.Context, names ...string) error {
	for _, name := range names {
		if c.String(name) == "" {
			return usagef(c, "missing flag --%s", name)
		}
	}
	return nil
}

func onUsageError(c *cli.Context, err error, _ bool) error { return usagef(c, "%v", err) }

func needSubcommand(c *cli.Context) error {
	if c.NArg() == 0 {
		_ = cli.ShowSubcommandHelp(c)
		return exitStatus(2)
	}
	return usagef(c, "unknown command %q", c.Args().First())
}

func reportUsageErrors(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = onUsageError
		// A file may well be called "help" or "h".
		command.HideHelpCommand = true
		if command.Action == nil {
			command.Action = needSubcommand
		}
		reportUsageErrors(command.Subcommands)
	}
}
