//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder"
	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

func buildCommand() *cli.Command {
	return &cli.Command{
		Name:  "build",
		Usage: "build the live image",
		Description: `Reads image.yaml if there is one; flags override it. Prints the path of each image.

  routerd-iso build --payload routerd-linux-amd64.tar.gz
  routerd-iso build --distro debian --overlay site-files -o router.iso
  routerd-iso build --locked --offline --format iso,raw,vhd --sign-key release.key`,
		Flags: append(specFlags(),
			&cli.StringFlag{Name: "engine", Usage: "install with `ENGINE`: mmdebstrap, or debootstrap, which needs root"},
			&cli.StringFlag{Name: "release", Usage: "the image's `VERSION`"},
			&cli.StringFlag{Name: "payload", Usage: "routerd's release archive: a `FILE`, folder or URL", TakesFile: true},
			&cli.StringFlag{Name: "payload-sha256", Usage: "the archive's `DIGEST`, which a URL needs"},
			&cli.StringSliceFlag{Name: "overlay", Usage: "lay `DIR` over the root filesystem, after the spec's overlays"},
			&cli.StringSliceFlag{Name: "fallback-mirror", Usage: "look at `URL` for packages that have left the mirror"},
			&cli.StringFlag{Name: "format", Usage: "write each of `FORMATS`: iso, raw, qcow2, vhd, vmdk, tar, netboot", DefaultText: "iso"},
			&cli.StringFlag{Name: "layout", Usage: "give the disk formats `LAYOUT`: single, or ab, which can be upgraded", DefaultText: "single"},
			&cli.BoolFlag{Name: "locked", Usage: "refuse a missing or stale lock file"},
			&cli.BoolFlag{Name: "refresh", Usage: "choose the packages anew, if there is no lock file"},
			&cli.BoolFlag{Name: "offline", Usage: "make no connection at all"},
			&cli.StringFlag{Name: "sign-key", Usage: "sign each image with the minisign key in `FILE`", TakesFile: true},
			&cli.BoolFlag{Name: "verbose", Usage: "show the package installers' output"},
			outputFlag("write the image to `FILE` (default: NAME-RELEASE-ARCH.iso)"), jsonFlag(),
		),
		Action: runBuild,
	}
}

func runBuild(c *cli.Context) error {
	o, err := buildOptions(c)
	if err != nil {
		return err
	}
	catchSignals(c)
	o.Report = progress.New(c.App.ErrWriter)
	result, err := builder.Build(c.Context, o)
	o.Report.Close()
	if err != nil || o.Output == "-" {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, result)
	}
	for _, written := range result.Images {
		fmt.Fprintln(c.App.Writer, written.Path)
	}
	return nil
}

func buildOptions(c *cli.Context) (o builder.Options, err error) {
	o = builder.Options{
		Output: c.String("output"), Stdout: c.App.Writer,
		Locked: c.Bool("locked"), Refresh: c.Bool("refresh"), Offline: c.Bool("offline"),
	}
	if err := wantArgs(c, 0, 0); err != nil {
		return o, err
	}
	if err := refuseEmpty(c, otherFlags(c, "sign-key")...); err != nil {
		return o, err
	}
	if err := protectInputs(c, o.Output, ""); err != nil {
		return o, err
	}
	if o.Refresh && (o.Locked || o.Offline) {
		return o, usagef(c, "--refresh cannot go with --locked or --offline")
	}
	if o.Output == "-" && c.Bool("json") {
		return o, usagef(c, "--json and -o - both need standard output")
	}
	if c.IsSet("format") {
		if o.Formats, err = image.ParseFormats(c.String("format")); err != nil {
			return o, usagef(c, "%v", err)
		}
	}
	if o.Slots = c.String("layout") == "ab"; !o.Slots && c.IsSet("layout") && c.String("layout") != "single" {
		return o, usagef(c, "unknown layout %q: the choices are single and ab", c.String("layout"))
	}
	if c.Bool("verbose") {
		o.Log = c.App.ErrWriter
	}
	if o.Spec, err = loadSpec(c); err != nil {
		return o, err
	}
	if o.Time, err = buildTime(); err != nil {
		return o, err
	}
	if c.IsSet("sign-key") {
		if o.SignKey, err = sign.LoadKey(c.String("sign-key"), sign.Prompt); err != nil {
			return o, err
		}
	}
	o.CacheDir, err = cacheDir(c)
	return o, err
}

// buildTime returns SOURCE_DATE_EPOCH, or the zero time if that is not set.
func buildTime() (time.Time, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot use SOURCE_DATE_EPOCH=%q: it must be a number of seconds since 1970", text)
	}
	return time.Unix(int64(seconds), 0), nil
}
