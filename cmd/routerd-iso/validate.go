package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/builder/validate"
)

func validateCommand() *cli.Command {
	return &cli.Command{
		Name:      "validate",
		Usage:     "check user-data, image.yaml, fleet files, router.yaml, templates, orders, bundles and seeds",
		ArgsUsage: "FILE...",
		Description: `Tells each file's kind by its content, and reports every problem with its position.
The exit status is 1 if any file has an error.

   routerd-iso validate user-data.yaml --provider aws
   routerd-iso validate --strict image.yaml fleet.yaml cidata.iso
   routerd-iso validate --image routerd-live.iso configs/rt07/`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "provider", Usage: "also check the size of user-data for `P`: pve, aws, azure, oci or metal"},
			&cli.StringFlag{Name: "base-url", Usage: "check a fleet as if its base_url were `URL`"},
			&cli.BoolFlag{Name: "strict", Usage: "fail on warnings too"},
			&cli.BoolFlag{Name: "allow-secrets", Usage: "accept keys and credentials in user-data"},
			&cli.StringFlag{Name: "kind", Usage: "take files for this `KIND`: user-data, image, fleet, router, template, order, bundle, network-config, meta-data or lock"},
			checkImageFlag(),
			&cli.StringSliceFlag{Name: "keep-links", Usage: "with --image, check a config as if user-data kept these `LINKS`, such as ens20,ens21"},
			&cli.StringSliceFlag{Name: "key", Usage: "check an order as a node that trusts the public key in `FILE` does", TakesFile: true},
			cacheDirFlag(),
			jsonFlag(),
		},
		Action: runValidate,
	}
}

func checkImageFlag() cli.Flag {
	return &cli.StringFlag{Name: "image", Usage: "check each router config with the routerd, programs and packages of the image `FILE`", TakesFile: true}
}

func runValidate(c *cli.Context) error {
	if err := wantArgs(c, 1, -1); err != nil {
		return err
	}
	opts, err := validateOptions(c)
	if err != nil {
		return err
	}
	target := validate.Target{Image: c.String("image"), CacheDir: c.String("cache-dir")}
	target.KeepLinks = strings.Fields(strings.ReplaceAll(strings.Join(c.StringSlice("keep-links"), " "), ",", " "))
	if target.Keys, err = publicKeys(c); err != nil {
		return err
	}
	results, err := validate.Files(c.Context, c.Args().Slice(), c.App.Reader, opts, target)
	if err != nil {
		return err
	}
	return printResults(c, results)
}

func printResults(c *cli.Context, results []*validate.Result) (err error) {
	report := struct {
		Valid    bool               `json:"valid"`
		Files    []*validate.Result `json:"files"`
		Problems diag.List          `json:"problems"`
	}{Valid: true, Problems: diag.List{}}
	for _, result := range results {
		report.Valid = report.Valid && result.Valid
		if c.Bool("json") {
			report.Files, report.Problems = append(report.Files, result), append(report.Problems, result.Problems...)
		} else if err := result.Print(c.App.Writer); err != nil {
			return err
		}
	}
	if c.Bool("json") {
		err = printJSON(c, report)
	}
	if err == nil && !report.Valid {
		return exitStatus(1)
	}
	return err
}

func validateOptions(c *cli.Context) (validate.Options, error) {
	opts := validate.Options{
		Kind: validate.Kind(c.String("kind")), Provider: c.String("provider"), BaseURL: c.String("base-url"),
		AllowSecrets: c.Bool("allow-secrets"), Strict: c.Bool("strict"),
	}
	if err := refuseEmpty(c, "cache-dir"); err != nil {
		return opts, err
	}
	switch opts.Provider {
	case "proxmox":
		opts.Provider = "pve"
	case "", "pve", "aws", "azure", "oci", "metal", "nocloud", "configdrive":
	default:
		return opts, usagef(c, "unknown provider %q: use pve, aws, azure, oci or metal", opts.Provider)
	}
	if opts.Kind != "" && !slices.Contains(validate.FileKinds(), opts.Kind) {
		return opts, usagef(c, "unknown kind %q", opts.Kind)
	}
	return opts, nil
}
