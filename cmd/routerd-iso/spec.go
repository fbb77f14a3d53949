//go:build linux

package main

import (
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/spec"
	"github.com/routerd-iso/routerd-iso/internal/feature"
)

// specFlags are those that lock and build share.
func specFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "read the spec from `FILE`", DefaultText: spec.DefaultFile, TakesFile: true},
		&cli.StringFlag{Name: "distro", Usage: "build `DISTRO`: ubuntu or debian", DefaultText: "ubuntu"},
		&cli.StringFlag{Name: "suite", Usage: "build `SUITE`: noble, jammy, resolute, trixie or bookworm"},
		&cli.StringFlag{Name: "arch", Usage: "build for `ARCH`: amd64 or arm64", DefaultText: "amd64"},
		&cli.StringSliceFlag{Name: "feature", Usage: "add the extra `WORD` to the spec's: " + strings.Join(feature.Words(), ", ")},
		&cli.StringFlag{Name: "mirror", Usage: "fetch packages from `URL`"},
		&cli.StringFlag{Name: "security-mirror", Usage: "fetch security updates from `URL`"},
		&cli.StringFlag{Name: "keyring", Usage: "trust the OpenPGP keys in `FILE` to sign the mirror", TakesFile: true},
		cacheDirFlag(),
	}
}

// loadSpec reads the spec, and lays the flags over it.
func loadSpec(c *cli.Context) (*spec.Spec, error) {
	path := c.String("file")
	if _, err := os.Lstat(spec.DefaultFile); path == "" && err == nil {
		path = spec.DefaultFile
	}
	if path == "-" {
		path = spec.Stdin
	}
	return spec.Load(path, func(s *spec.Spec) {
		// A flag also displaces the keys that only made sense with the old value.
		if _, err := distro.Find(c.String("distro"), s.Suite, ""); err != nil && c.IsSet("distro") {
			s.Suite = ""
		}
		if c.IsSet("suite") {
			s.Distro = ""
		}
		if c.IsSet("mirror") {
			s.SecurityMirror = ""
		}
		if c.IsSet("payload") {
			s.PayloadSHA256 = ""
		}
		for name, value := range map[string]*string{
			"distro": &s.Distro, "suite": &s.Suite, "mirror": &s.Mirror, "security-mirror": &s.SecurityMirror, "keyring": &s.Keyring,
			"arch": &s.Arch, "engine": &s.Engine, "release": &s.Release, "payload": &s.Payload, "payload-sha256": &s.PayloadSHA256,
		} {
			if c.IsSet(name) {
				*value = c.String(name)
			}
		}
		s.Features = append(s.Features, c.StringSlice("feature")...)
		s.Overlay = append(s.Overlay, c.StringSlice("overlay")...)
		if c.IsSet("fallback-mirror") {
			s.FallbackMirrors = c.StringSlice("fallback-mirror")
		}
	})
}
