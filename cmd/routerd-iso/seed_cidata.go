package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/seed"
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
			&cli.StringFlag{Name: "config-public-key", Usage: "take only a config signed by this minisign `KEY` (RW...)"},
			&cli.StringFlag{Name: "config-signature-url", Usage: "fetch the signature from `URL`, not from beside the config"},
			&cli.StringFlag{Name: "transport-secret-ref", Usage: "pass the pointer `REF` on to routerd"},
			&cli.StringFlag{Name: "report-url", Usage: "post the node's status to `URL`"},
			&cli.BoolFlag{Name: "keep-uplink-dhcp", Usage: "keep DHCP on the link that reached the config URL"},
			&cli.StringFlag{Name: "login-user", Usage: "give the keys and password to `USER`"},
			&cli.StringFlag{Name: "password-hash", Usage: "set the login user's password to `HASH`, from 'openssl passwd -6'"},
			&cli.BoolFlag{Name: "disable-root", Usage: "refuse logins as root"},
			&cli.BoolFlag{Name: "ssh-pwauth", Usage: "let sshd take passwords"},
			&cli.StringFlag{Name: "from", Usage: "take every setting that is not given from the seed `OLD`", TakesFile: true},
			&cli.StringFlag{Name: "format", Value: "iso", Usage: "the `FORMAT`: iso, vfat, or snippet for 'qm set --cicustom'"},
			allowSecretsFlag(),
		},
		Action: runSeedCidata,
	}
}

func runSeedCidata(c *cli.Context) error {
	if err := wantOutputAndArgs(c, 0); err != nil {
		return err
	}
	format, err := seedFormat(c, seed.ISO, seed.FAT, seed.Snippet)
	if err != nil {
		return err
	}
	if c.String("from") == "" {
		if err := wantFreshSeedFlags(c, format); err != nil {
			return err
		}
	}
	settings, problems, err := seedSettings(c)
	if err != nil {
		return err
	}
	if format == seed.Snippet && len(settings.Network)+len(settings.VendorData) > 0 {
		problems = append(problems, diag.Warningf("snippet_incomplete", "a snippet holds only user-data, not network-config or vendor-data").
			WithHint("give those to --cicustom as network= and vendor="))
	}
	made, more := seed.New(settings)
	if err := showProblems(c, slices.Concat(problems, more, checkKeptDocument(c, made))); err != nil {
		return err
	}
	data, err := made.Encode(format)
	if err != nil {
		return err
	}
	return writeOutput(c, c.String("output"), data, made.Mode())
}

func wantFreshSeedFlags(c *cli.Context, format seed.Format) error {
	// An unset shell variable must not lock the operator out, or turn a check off.
	for _, name := range []string{"ssh-key", "config-sha256", "config-public-key"} {
		if c.IsSet(name) && c.String(name) == "" || slices.Contains(c.StringSlice(name), "") {
			return usagef(c, "--%s is empty", name)
		}
	}
	// A snippet for vendor= leaves the name to Proxmox.
	if c.String("user-data") != "" || format == seed.Snippet {
		return nil
	}
	return wantFlags(c, "hostname")
}

// checkKeptDocument warns of what a flag was meant to replace, but which the old
// seed's document, another tool's above all, still sets.
func checkKeptDocument(c *cli.Context, made *seed.Seed) (problems diag.List) {
	if made == nil || !c.IsSet("from") || c.IsSet("user-data") {
		return nil
	}
	warn := func(what string) {
		problems = append(problems, diag.Warningf("setting_carried_over", "the kept user-data still sets %s", what).
			WithHint(`replace it with --user-data FILE, or remove it with --user-data ""`))
	}
	config, platform := made.Document.Config, made.Document.Platform
	if c.IsSet("ssh-key") && slices.ContainsFunc(config.AuthorizedKeys, func(key string) bool { return !slices.Contains(platform.AuthorizedKeys, key) }) {
		warn("SSH keys of its own")
	}
	if c.IsSet("config-url") && config.Routerd.Pointer.URL != platform.Routerd.Pointer.URL {
		warn("a config URL")
	}
	return problems
}

func seedSettings(c *cli.Context) (s seed.Settings, problems diag.List, err error) {
	s.AllowSecrets = c.Bool("allow-secrets")
	if from := c.String("from"); from != "" {
		old, err := seed.Read(from)
		if err == nil {
			s, err = old.Carry(!c.IsSet("user-data"), s.AllowSecrets)
		}
		if err != nil {
			return s, nil, err
		}
	}
	problems = applyPlatformFlags(c, &s.Platform)
	more, err := applyFileFlags(c, &s)
	return s, append(problems, more...), err
}

func applyPlatformFlags(c *cli.Context, p *userdata.Platform) (problems diag.List) {
	pointer := &p.Routerd.Pointer
	if url := c.String("config-url"); c.IsSet("config-url") && url == "" {
		*pointer = userdata.Pointer{}
	} else if url != "" && url != pointer.URL && pointer.SHA256 != "" && !c.IsSet("config-sha256") {
		problems = append(problems, diag.Warningf("digest_carried_over", "the new config URL keeps the old seed's digest").
			WithHint("pass --config-sha256 too, unless the config is the same"))
	}
	for name, value := range map[string]*string{
		"hostname": &p.Hostname, "login-user": &p.LoginUser, "password-hash": &p.PasswordHash,
		"role": &p.Routerd.NodeRole, "transport-secret-ref": &p.Routerd.TransportSecretRef, "report-url": &p.Routerd.ReportURL,
		"config-url": &pointer.URL, "config-sha256": &pointer.SHA256,
		"config-public-key": &pointer.PublicKey, "config-signature-url": &pointer.SignatureURL,
	} {
		if c.IsSet(name) {
			*value = c.String(name)
		}
	}
	for name, value := range map[string]*bool{
		"disable-root": &p.DisableRoot, "ssh-pwauth": &p.SSHPasswordAuth, "keep-uplink-dhcp": &p.Routerd.KeepUplinkDHCP,
	} {
		if c.IsSet(name) {
			*value = c.Bool(name)
		}
	}
	return problems
}

func applyFileFlags(c *cli.Context, s *seed.Settings) (problems diag.List, err error) {
	if c.IsSet("ssh-key") {
		if s.Platform.AuthorizedKeys, problems, err = readKeys(c); err != nil {
			return nil, err
		}
	}
	if path := c.String("user-data"); path != "" {
		data, err := readFlagFile(c, "user-data", path)
		if err != nil {
			return nil, err
		}
		document, more := userdata.Parse(path, data, userdata.Options{AllowSecrets: s.AllowSecrets})
		if problems = append(problems, more...); !more.HasErrors() {
			s.Document = document
		}
	}
	if c.IsSet("network-config") {
		s.Network = nil
	}
	if path := c.String("network-config"); path != "" {
		data, err := readFlagFile(c, "network-config", path)
		if err != nil {
			return nil, err
		}
		var more diag.List
		s.Network, more = seed.ParseNetwork(path, data)
		problems = append(problems, more...)
	}
	return problems, nil
}
