package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// prepareArgs rewrites the command line into the form that cli reads correctly.
func prepareArgs(commands []*cli.Command, args []string) ([]string, error) {
	if len(args) > 2 && slices.Contains([]string{"help", "h", "-h", "--help"}, args[1]) {
		return helpAsFlag(commands, slices.Delete(slices.Clone(args), 1, 2))
	}
	command, start := findCommand(commands, args)
	if command == nil || len(command.Subcommands) > 0 && command.ArgsUsage == "" {
		return args, nil
	}
	return flagsFirst(command, args, start)
}

// findCommand returns the innermost command that args name, if any, and the index after its name.
func findCommand(commands []*cli.Command, args []string) (command *cli.Command, end int) {
	for end = 1; end < len(args); end++ {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(args[end]) })
		if i < 0 {
			break
		}
		command, commands = commands[i], commands[i].Subcommands
	}
	return command, end
}

// helpAsFlag asks the command itself, because cli's help command knows no subcommands.
func helpAsFlag(commands []*cli.Command, args []string) ([]string, error) {
	if _, end := findCommand(commands, args); end < len(args) {
		return nil, usageError(fmt.Sprintf("unknown command %q; see 'routerd-iso --help'", strings.Join(args[1:], " ")))
	}
	return append(args, "--help"), nil
}

// flagsFirst moves a command's flags in front of its arguments, because cli
// stops reading flags at the first argument. What follows "--" stays an argument.
func flagsFirst(command *cli.Command, args []string, start int) ([]string, error) {
	flags, rest := slices.Clone(args[:start]), []string{"--"}
	seen := map[cli.Flag]bool{}
	for i := start; i < len(args); i++ {
		arg := args[i]
		flag := findFlag(command, arg)
		if seen[flag] && takesOneInput(flag) {
			return nil, usageError("flag --" + flag.Names()[0] + " is given twice, and takes one file")
		}
		seen[flag] = true
		switch {
		case arg == "--":
			return slices.Concat(flags, rest, args[i+1:]), nil
		case arg == "-h" || arg == "--help":
			return append(args[:start:start], arg), nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			rest = append(rest, arg)
		case !takesValue(flag) || strings.Contains(arg, "="):
			flags = append(flags, arg)
		case i+1 == len(args) || findFlag(command, args[i+1]) != nil:
			return nil, usageError("flag " + arg + " needs a value")
		default:
			flags = append(flags, arg, args[i+1])
			i++
		}
	}
	return append(flags, rest...), nil
}

// findFlag returns the flag that arg gives, or nil.
func findFlag(command *cli.Command, arg string) cli.Flag {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	for _, flag := range command.Flags {
		if strings.HasPrefix(arg, "-") && slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	doc, ok := flag.(cli.DocGenerationFlag)
	return ok && doc.TakesValue()
}

// takesOneInput reports whether a second use of the flag would drop a file unread.
func takesOneInput(flag cli.Flag) bool {
	f, ok := flag.(*cli.StringFlag)
	return ok && f.TakesFile && f.Name != "output" && f.Name != "cache-dir"
}
