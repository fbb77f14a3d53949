package main

import (
	"encoding/json"
	"io"
	"io/fs"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print the result as JSON"}
}

func forceFlag() cli.Flag {
	return &cli.BoolFlag{Name: "force", Usage: "replace existing files"}
}

func outputFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: usage, TakesFile: true}
}

func printJSON(c *cli.Context, result any) error {
	enc := json.NewEncoder(c.App.Writer)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(result)
}

// writeOutput writes data to path, or to stdout if that is "-".
func writeOutput(c *cli.Context, path string, data []byte, perm fs.FileMode) error {
	if path == "-" {
		_, err := c.App.Writer.Write(data)
		return err
	}
	return outfile.WriteBytes(path, data, perm)
}

// checkedWriter keeps the first error, so that a command whose result was lost does not succeed.
type checkedWriter struct {
	io.Writer
	once sync.Once
	err  error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		w.once.Do(func() { w.err = err })
	}
	return n, err
}

// printable is a result that has a form for people, besides its JSON.
type printable interface{ Print(io.Writer) error }

func printReport(c *cli.Context, report printable) error {
	if c.Bool("json") {
		return printJSON(c, report)
	}
	return report.Print(c.App.Writer)
}
