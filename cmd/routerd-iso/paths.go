package main

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/seed"
)

// flagValues returns the texts that a flag was given, and whether they are paths.
func flagValues(c *cli.Context, flag cli.Flag) (values []string, arePaths bool) {
	switch f := flag.(type) {
	case *cli.StringFlag:
		if c.IsSet(f.Name) {
			return []string{c.String(f.Name)}, f.TakesFile
		}
	case *cli.StringSliceFlag:
		return c.StringSlice(f.Name), f.TakesFile
	}
	return nil, false
}

// refuseEmpty keeps an unset shell variable from dropping a setting or turning a
// check off. It passes over the flags for which "" has a meaning.
func refuseEmpty(c *cli.Context, except ...string) error {
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		if values, _ := flagValues(c, flag); slices.Contains(values, "") && !slices.Contains(except, name) {
			return usagef(c, "--%s is empty", name)
		}
	}
	return nil
}

// otherFlags returns the flags on the command line, but for those named.
func otherFlags(c *cli.Context, names ...string) []string {
	return slices.DeleteFunc(c.LocalFlagNames(), func(name string) bool { return slices.Contains(names, name) })
}

// inputPaths returns the arguments and the files that flags name, other than the output.
func inputPaths(c *cli.Context) []string {
	paths := slices.Clone(c.Args().Slice())
	for _, flag := range c.Command.Flags {
		if values, arePaths := flagValues(c, flag); arePaths && flag.Names()[0] != "output" {
			paths = append(paths, values...)
		}
	}
	return paths
}

// wantOutputAndArgs checks the command line of a command that writes to -o.
func wantOutputAndArgs(c *cli.Context, args int, mayBeEmpty ...string) error {
	if err := wantArgs(c, args, args); err != nil {
		return err
	}
	if err := refuseEmpty(c, mayBeEmpty...); err != nil {
		return err
	}
	inputs := inputPaths(c)
	if i := slices.Index(inputs, "-"); i >= 0 && slices.Contains(inputs[i+1:], "-") {
		return usagef(c, "only one input can be standard input")
	}
	return wantFlags(c, "output")
}

// protectInputs refuses an output file that would replace or join an input, or
// replace what cannot be made again. It may replace the input that it renews.
func protectInputs(c *cli.Context, output, renewed string) error {
	if output == "-" || output == "" {
		return nil
	}
	inputs := inputPaths(c)
	if i := slices.Index(inputs, renewed); i >= 0 && sameFile(renewed, output) {
		inputs = slices.Delete(inputs, i, i+1)
	}
	for _, input := range inputs {
		if sameFile(input, output) {
			return usagef(c, "-o names an input, which would be lost")
		}
		if isPartOf(input, output) {
			return usagef(c, "-o names a place that is read as part of %s", input)
		}
	}
	return seed.RefusePrecious(output)
}

// isPartOf reports whether path is, or is below, one of the names that are read in folder.
func isPartOf(folder, path string) bool {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if seed.IsPart(filepath.Base(path)) && sameFile(filepath.Dir(path), folder) {
			return true
		}
	}
	return false
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
