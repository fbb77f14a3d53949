package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/schema"
)

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name:      "schema",
		Usage:     "print the JSON Schema of a kind of file, for editors",
		ArgsUsage: strings.Join(schema.Kinds(), "|"),
		Description: `An editor that uses the YAML language server finds the schema through a comment:

   routerd-iso schema fleet > fleet.schema.json
   # yaml-language-server: $schema=fleet.schema.json`,
		Action: func(c *cli.Context) error {
			if err := wantArgs(c, 1, 1); err != nil {
				return err
			}
			s, err := schema.For(c.Args().First())
			if err != nil {
				return usagef(c, "%v", err)
			}
			return printJSON(c, s)
		},
	}
}
