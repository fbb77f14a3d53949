// Command gotest is `go test`, and then a list of the tests that were skipped, which go test itself shows
// only among all that -v prints, and of those that failed, whose reasons a guest's logs would bury.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "go test:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, args []string) error {
	cmd := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := printer{out: out, verbose: slices.Contains(args, "-v"), held: map[test][]string{}}
	for lines := bufio.NewReader(events); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		p.take(line)
	}
	p.list("SKIPPED, and so not checked", p.skipped)
	p.list("FAILED", p.failed)
	return cmd.Wait()
}

type test struct{ Package, Test string }

// printer holds a test's output back until it has failed.
type printer struct {
	out             io.Writer
	verbose         bool
	held            map[test][]string
	skipped, failed []string
}

func (p *printer) list(title string, tests []string) {
	if len(tests) > 0 {
		slices.Sort(tests)
		fmt.Fprintf(p.out, "\n%s (%d):\n%s", title, len(tests), strings.Join(tests, ""))
	}
}

var messageStart = regexp.MustCompile(`^ {4}\S+\.go:\d+: `)

// gist returns the first line of each of a test's last messages.
func gist(output []string) string {
	const most = 8
	starts := slices.DeleteFunc(slices.Clone(output), func(line string) bool { return !messageStart.MatchString(line) })
	return strings.Join(starts[max(0, len(starts)-most):], "")
}

func (p *printer) take(line []byte) {
	var e struct {
		test
		Action, Output string
	}
	if json.Unmarshal(line, &e) != nil {
		e.Output = string(line)
	}
	if p.verbose || e.Test == "" && e.Output != "PASS\n" {
		fmt.Fprint(p.out, e.Output)
	}
	switch {
	case e.Test == "" && e.Action == "fail":
		// A crash or a timeout leaves tests that never ended.
		for _, t := range slices.SortedFunc(maps.Keys(p.held), func(a, b test) int { return cmp.Compare(a.Test, b.Test) }) {
			if t.Package == e.Package {
				p.release(t)
			}
		}
	case e.Test == "":
	case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
		p.held[e.test] = append(p.held[e.test], e.Output)
	case e.Action == "fail":
		p.failed = append(p.failed, fmt.Sprintf("  %s %s\n%s", e.Package, e.Test, gist(p.held[e.test])))
		p.release(e.test)
	case e.Action == "skip":
		// The reason is the last line before "--- SKIP".
		said := append([]string{"", ""}, p.held[e.test]...)
		p.skipped = append(p.skipped, fmt.Sprintf("  %s %s\n    %s\n", e.Package, e.Test, strings.TrimSpace(said[len(said)-2])))
		delete(p.held, e.test)
	case e.Action == "pass":
		delete(p.held, e.test)
	}
}

func (p *printer) release(t test) {
	if !p.verbose {
		fmt.Fprint(p.out, strings.Join(p.held[t], ""))
	}
	delete(p.held, t)
}
