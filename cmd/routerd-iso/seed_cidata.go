package main

import (
	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/keyfile"
)

func seedCidataCommand() *cli.Command {
	return &cli.Command{
		Name:  "cidata",
		Usage: "write a NoCloud seed: a node's name, keys and config pointer, with your own user-data",
		Description: `Everything is checked first, and the same input always gives the same bytes.
With --from, an empty value such as --user-data "" removes a setting.

   routerd-iso seed cidata --hostname rt07 --ssh-key ~/.ssh/id_ed25519.pub -o rt07.iso
   routerd-iso seed cidata --from rt07.iso --config-url URL --config-sha256 DIGEST -o rt07.iso`,
		Flags: []cli.Flag{
			outputFlag("write the seed to `FILE`"),
			&cli.StringFlag{Name: "hostname", Usage: "name the node `NAME`"},
			sshKeyFlag(),
			&cli.StringFlag{Name: "user-data", Usage: "add the #cloud-config or script in `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "network-config", Usage: "start the network as `FILE` says, instead of by DHCP", TakesFile: true},
			&cli.StringFlag{Name: "role", Usage: "tell routerd the node's `ROLE`, such as onprem-router"},
			&cli.StringFlag{Name: "config-url", Usage: "fetch the config from `URL`"},
			&cli.StringFlag{Name: "config-sha256", Usage: "take only a config with this `DIGEST`"},
			&cli.StringFlag{Name: "config-public-key", Usage: "take only a config or order signed by this minisign `KEY`: RW..., or its .pub file", TakesFile: true},
			&cli.StringFlag{Name: "follow-url", Usage: "take the config and SSH keys from the order at `URL`, and keep asking for a new one"},
			&cli.StringFlag{Name: "follow-interval", DefaultText: "60s", Usage: "ask for a new order every `TIME`"},
			&cli.StringFlag{Name: "config-signature-url", Usage: "fetch the signature from `URL`, not from beside the config"},
			&cli.StringFlag{Name: "transport-secret-ref", Usage: "pass the pointer `REF` on to routerd"},
			&cli.StringFlag{Name: "report-url", Usage: "post the node's status to `URL`"},
			&cli.BoolFlag{Name: "keep-uplink-dhcp", Usage: "keep DHCP on the link that reached the config URL"},
			&cli.StringSliceFlag{Name: "keep-links", Usage: "keep the bootstrap addresses on these `LINKS`, such as ens20,ens21"},
			&cli.StringFlag{Name: "reboot-window", Usage: "boot an order's image only in `WINDOW`, such as 'Sat,Sun 02:00-04:00'"},
			&cli.StringFlag{Name: "confirm-timeout", DefaultText: "90s", Usage: "give a config this `TIME` to pass its checks"},
			&cli.StringSliceFlag{Name: "health-check", KeepSpace: true, Usage: "call the node ok only if `CHECK` passes: ping=HOST, tcp=HOST:PORT or run=COMMAND; may be repeated"},
			&cli.StringFlag{Name: "login-user", Usage: "give the keys and password to `USER`"},
			&cli.StringFlag{Name: "password-hash", Usage: "set the login user's password to `HASH`, from 'openssl passwd -6'"},
			&cli.BoolFlag{Name: "disable-root", Usage: "refuse logins as root"},
			&cli.BoolFlag{Name: "ssh-pwauth", Usage: "let sshd take passwords"},
			&cli.StringFlag{Name: "from", Usage: "take every setting that is not given from the seed `OLD`", TakesFile: true},
			&cli.StringFlag{Name: "format", DefaultText: "as the output's name says, else OLD's, else iso", Usage: "the `FORMAT`: iso, vfat, or snippet for 'qm set --cicustom'"},
			allowSecretsFlag(),
		},
		Action: runSeedCidata,
	}
}

func runSeedCidata(c *cli.Context) error {
	if err := checkCidataFlags(c); err != nil {
		return err
	}
	request, err := seedRequest(c)
	if err != nil {
		return err
	}
	format, err := cidataFormat(c, request.From)
	if err != nil {
		return err
	}
	// A snippet for vendor= leaves the name to Proxmox.
	if request.From == nil && c.String("user-data") == "" && format != seed.Snippet {
		if err := wantFlags(c, "hostname"); err != nil {
			return err
		}
	}
	made, problems, err := seed.Make(request)
	if err != nil {
		return err
	}
	if made != nil {
		problems = append(problems, made.CheckFormat(format, c.String("output"))...)
	}
	if err := showProblems(c, problems); err != nil {
		return err
	}
	data, err := made.Encode(format)
	if err != nil {
		return err
	}
	return writeOutput(c, c.String("output"), data, made.Mode())
}

func checkCidataFlags(c *cli.Context) error {
	mayBeEmpty := []string{"user-data"}
	if c.String("from") != "" {
		mayBeEmpty = otherFlags(c, "format")
	}
	if err := wantOutputAndArgs(c, 0, mayBeEmpty...); err != nil {
		return err
	}
	return protectInputs(c, c.String("output"), c.String("from"))
}

func cidataFormat(c *cli.Context, old *seed.Existing) (seed.Format, error) {
	inPlace := old != nil && sameFile(old.Name, c.String("output"))
	switch {
	case inPlace && old.Kind == seed.KindImage:
		return "", usagef(c, "-o names the image that holds the old seed, which would be lost")
	case c.IsSet("format"):
		return seedFormat(c, seed.ISO, seed.FAT, seed.Snippet)
	case inPlace:
		return old.Format(), nil
	}
	return seed.DefaultFormat(c.String("output"), old), nil
}

func seedRequest(c *cli.Context) (r seed.Request, err error) {
	text := func(name string) *string { return given(c, name, c.String) }
	on := func(name string) *bool { return given(c, name, c.Bool) }
	r = seed.Request{
		Hostname: text("hostname"), LoginUser: text("login-user"), PasswordHash: text("password-hash"),
		Role: text("role"), TransportSecretRef: text("transport-secret-ref"), ReportURL: text("report-url"),
		ConfigURL: text("config-url"), ConfigSHA256: text("config-sha256"),
		ConfigPublicKey: text("config-public-key"), ConfigSignatureURL: text("config-signature-url"),
		DisableRoot: on("disable-root"), SSHPasswordAuth: on("ssh-pwauth"), KeepUplinkDHCP: on("keep-uplink-dhcp"),
		RebootWindow:   text("reboot-window"),
		ConfirmTimeout: text("confirm-timeout"), KeepLinks: c.StringSlice("keep-links"), HealthChecks: c.StringSlice("health-check"),
		FollowURL: text("follow-url"), FollowInterval: text("follow-interval"), AllowSecrets: c.Bool("allow-secrets"),
	}
	if key := r.ConfigPublicKey; key != nil && keyfile.Named(*key) {
		if *key, err = sign.LoadPublicKey(*key); err != nil {
			return r, err
		}
	}
	if c.IsSet("from") {
		if r.From, err = seed.Read(c.String("from")); err != nil {
			return r, err
		}
	}
	if r.KeyFiles, err = readFlagFiles(c, "ssh-key", c.StringSlice("ssh-key")); err != nil {
		return r, err
	}
	if r.UserData, err = givenFile(c, "user-data"); err != nil {
		return r, err
	}
	r.Network, err = givenFile(c, "network-config")
	return r, err
}

// given returns nil for a flag that is not on the command line.
func given[T any](c *cli.Context, name string, value func(string) T) *T {
	if !c.IsSet(name) {
		return nil
	}
	return new(value(name))
}

func givenFile(c *cli.Context, name string) (*seed.Input, error) {
	if !c.IsSet(name) {
		return nil, nil
	}
	inputs, err := readFlagFiles(c, name, []string{c.String(name)})
	if err != nil {
		return nil, err
	}
	return &inputs[0], nil
}
