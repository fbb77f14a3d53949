package main

import (
	"fmt"
	"slices"
	"strings"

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

// flagsFirst moves a command's flags in front of its arguments, because cli
// stops reading flags at the first argument. What follows "--" stays an argument.
func flagsFirst(commands []*cli.Command, args []string) ([]string, error) {
	var command *cli.Command
	start := 1
	for ; start < len(args); start++ {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(args[start]) })
		if i < 0 {
			break
		}
		command, commands = commands[i], commands[i].Subcommands
	}
	if command == nil || len(commands) > 0 {
		return args, nil
	}
	flags, rest := slices.Clone(args[:start]), []string{"--"}
	for i := start; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return slices.Concat(flags, rest, args[i+1:]), nil
		case arg == "-h" || arg == "--help":
			return append(args[:start:start], arg), nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			rest = append(rest, arg)
		case !takesValue(command, arg):
			flags = append(flags, arg)
		case i+1 == len(args):
			return nil, usageError("flag " + arg + " needs a value")
		default:
			flags = append(flags, arg, args[i+1])
			i++
		}
	}
	return append(flags, rest...), nil
}

func takesValue(command *cli.Command, arg string) bool {
	return slices.ContainsFunc(command.Flags, func(f cli.Flag) bool {
		doc, ok := f.(cli.DocGenerationFlag)
		return ok && doc.TakesValue() && slices.Contains(f.Names(), strings.TrimLeft(arg, "-"))
	})
}
