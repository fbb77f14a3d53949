package main

import (
	"embed"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"
)

// The scripts list every command and flag themselves. cli's own run the line being
// typed with one flag added, which after "--" would run the command for real.
//
//go:embed completion/*.tmpl
var completionScripts embed.FS

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes commands and flags in a shell",
		ArgsUsage: "bash|zsh|fish",
		Description: `Add one line to the shell's startup file:

   source <(routerd-iso completion bash)     # ~/.bashrc
   source <(routerd-iso completion zsh)      # ~/.zshrc, after compinit
   routerd-iso completion fish | source      # ~/.config/fish/config.fish`,
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 1, 1); err != nil {
				return err
			}
			script := template.Must(template.ParseFS(completionScripts, "completion/*.tmpl")).Lookup(c.Args().First() + ".tmpl")
			if script == nil {
				return usagef(c, "unknown shell %q: use bash, zsh or fish", c.Args().First())
			}
			return script.Execute(c.App.Writer, completions("", &cli.Command{Subcommands: c.App.Commands, Flags: c.App.Flags}))
		},
	}
}

// completion is what may follow one command. Its lists are separated by spaces.
type completion struct {
	// Path has a slash before each word of the command, as in "/seed/cidata".
	Path string
	// Words is empty where the arguments are files.
	Words string
	Flags string
}

func completions(path string, command *cli.Command) []completion {
	var words, flags []string
	var below []completion
	for _, sub := range command.VisibleCommands() {
		words, below = append(words, sub.Name), append(below, completions(path+"/"+sub.Name, sub)...)
	}
	// A usage such as "bash|zsh|fish" lists the very words.
	if usage := command.ArgsUsage; strings.Contains(usage, "|") && usage == strings.ToLower(usage) {
		words = strings.Split(usage, "|")
	}
	for _, flag := range command.VisibleFlags() {
		if name := flag.Names()[0]; name != "help" {
			flags = append(flags, "--"+name)
		}
	}
	return append([]completion{{path, strings.Join(words, " "), strings.Join(append(flags, "--help"), " ")}}, below...)
}
