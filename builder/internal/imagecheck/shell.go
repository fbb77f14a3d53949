package imagecheck

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
)

// command is shell text or a script, and what a message calls it.
type command struct{ where, text string }

func commandsOf(node *userdata.Config) (commands []command) {
	add := func(key string, list []userdata.Command) {
		for i, c := range list {
			commands = append(commands, command{fmt.Sprintf("item %d of %s", i+1, key), c.Shell + asShell(c.Args)})
		}
	}
	add("bootcmd", node.BootCmd)
	add("runcmd", node.RunCmd)
	for i, check := range node.HealthChecks {
		commands = append(commands, command{fmt.Sprintf("item %d of health_checks", i+1), check.Run})
	}
	for _, script := range node.Scripts {
		commands = append(commands, command{"a script", string(script.Body)})
	}
	return commands
}

func commandText(node *userdata.Config) string {
	var text strings.Builder
	for _, c := range commandsOf(node) {
		text.WriteString(c.text + "\n")
	}
	return text.String()
}

// asShell keeps of a list of arguments what can name a program.
func asShell(args []string) string {
	if len(args) > 2 && isShell(args[0]) && strings.HasSuffix(args[1], "c") {
		return args[2]
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !plainWord().MatchString(arg) }), " ")
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash"}, path.Base(program))
}

// interpreter returns the program that a "#!" line names, or "".
func interpreter(script string) string {
	line, _, _ := strings.Cut(script, "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && path.Base(word) != "env" && word[0] != '-' {
			return word
		}
	}
	return ""
}

var (
	plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w/][\w./+-]*$`) })
	// opaque is text in which no word is sure to be a program: escapes, quotes, comments,
	// arithmetic, arrays, a case statement, and all that follows a here-document.
	opaque = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)\\.|'[^']*'|"(\\.|[^"\\])*"|\B#[^\n]*|\(\(.*?\)\)|\[\[.*?\]\]|=\([^)]*\)|\$\{[^}]*\}|[<>]&|&>|\bcase\s.*\besac\b|<<.*`)
	})
	// leaders come before a program, and builtins stand where one would.
	leaders  = strings.Fields("! { if then elif else while until do exec sudo env time nohup")
	builtins = strings.Fields("alias break cd command continue declare done echo eval exit export false fi for function getopts hash kill let local " +
		"mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source test trap true type typeset ulimit umask unset wait")
)

// programsIn returns the programs that shell text or a script plainly runs.
func programsIn(text string) (programs []string) {
	if program := interpreter(text); program != "" {
		if programs = append(programs, program); !isShell(program) {
			return programs
		}
	}
	for simple := range strings.FieldsFuncSeq(opaque().ReplaceAllString(text, "?"), func(r rune) bool { return strings.ContainsRune("\n;&|(", r) }) {
		words := strings.Fields(strings.ReplaceAll(simple, ")", " "))
		for len(words) > 0 && (slices.Contains(leaders, words[0]) || strings.Contains(words[0], "=")) {
			words = words[1:]
		}
		if len(words) > 0 && plainWord().MatchString(words[0]) && !slices.Contains(builtins, words[0]) {
			programs = append(append(programs, words[0]), servicesIn(words)...)
		}
	}
	return programs
}

// servicesIn returns the programs behind the services that a command starts.
func servicesIn(words []string) (programs []string) {
	starts := func(verb string) bool {
		return verb == "start" || verb == "restart" || verb == "reload" || verb == "enable"
	}
	if words[0] != "systemctl" && words[0] != "service" || !slices.ContainsFunc(words, starts) {
		return nil
	}
	for _, word := range words {
		if program := services[strings.TrimSuffix(word, ".service")]; program != "" {
			programs = append(programs, program)
		}
	}
	return programs
}
