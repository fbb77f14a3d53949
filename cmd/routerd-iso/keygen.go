package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/sign"
)

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name:  "keygen",
		Usage: "make a key pair for signing configs and images, in minisign's format",
		Description: `Writes NAME.key and NAME.pub, and prints the public key. Give nodes the public key
as trusted_keys in image.yaml, or as routerd.config_public_key in user-data.

   routerd-iso keygen -o release`,
		Flags: []cli.Flag{
			outputFlag("write `NAME`.key and NAME.pub"),
			&cli.BoolFlag{Name: "encrypt", Usage: "protect the key with a password, from the terminal or $" + sign.PasswordVariable},
			forceFlag(),
			jsonFlag(),
		},
		Action: runKeygen,
	}
}

func runKeygen(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	if err := wantFlags(c, "output"); err != nil {
		return err
	}
	name := strings.TrimSuffix(strings.TrimSuffix(c.String("output"), ".key"), ".pub")
	if name == "-" || name == "" || strings.HasSuffix(name, "/") {
		return usagef(c, "-o needs a name for the two files, such as release")
	}
	options := sign.PairOptions{SecretPath: name + ".key", PublicPath: name + ".pub", Force: c.Bool("force")}
	if c.Bool("encrypt") {
		options.Password = sign.PromptNew
	}
	key, err := sign.WritePair(options)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, struct {
			KeyID      string `json:"key_id"`
			PublicKey  string `json:"public_key"`
			SecretFile string `json:"secret_key_file"`
			PublicFile string `json:"public_key_file"`
		}{key.ID(), key.Public(), options.SecretPath, options.PublicPath})
	}
	fmt.Fprintf(c.App.ErrWriter, "wrote %s (keep it secret) and %s\n", options.SecretPath, options.PublicPath)
	_, err = fmt.Fprintln(c.App.Writer, key.Public())
	return err
}
