package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/inspect"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check that an image is whole, and who signed it",
		ArgsUsage: "IMAGE",
		Description: `Checks every layer and boot file against the manifest inside the image, and the whole
file against IMAGE.sha256 if that lies beside it. IMAGE may be a device.

  routerd-iso verify router.iso --key release.pub`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "key", Usage: "demand that IMAGE.minisig is from the public key in `FILE`", TakesFile: true},
			jsonFlag(),
		},
		Action: runVerify,
	}
}

func runVerify(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	keys, err := publicKeys(c)
	if err != nil {
		return err
	}
	catchSignalsUnlessPiped(c)
	verdict, err := inspect.Verify(c.Context, c.Args().First(), keys)
	if err != nil {
		return err
	}
	if err := printReport(c, verdict); err != nil || verdict.OK {
		return err
	}
	return fmt.Errorf("%s failed verification; fetch or build it again", c.Args().First())
}

// publicKeys reads the files of --key.
func publicKeys(c *cli.Context) (keys []string, err error) {
	for _, path := range c.StringSlice("key") {
		key, err := sign.LoadPublicKey(path)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
