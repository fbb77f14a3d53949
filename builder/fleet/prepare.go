package fleet

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// prepared is a node of which every part that can be wrong has been made.
type prepared struct {
	attachment
	seed *seed.Seed
	// files holds the bundle or the config disk, and config describes it.
	files  []file
	config *configRecord
	// source is what they were made from.
	source *config
}

// prepare returns nil if the node has an error.
func (c *checker) prepare() *prepared {
	c.checkHostname()
	c.checkDelivery()
	c.checkLinks()
	p := &prepared{attachment: attachment{Cloud: clouds[c.Provider], StateDisk: c.State == nil || *c.State, StateBytes: c.checkProxmox()}}
	settings := seed.Settings{
		Platform: c.platform(), Network: c.network(), AllowSecrets: c.run.AllowSecrets,
		Document: use(c, "user_data", c.UserData, &c.run.documents, parseFile(c.run, c.run.parseUserData)),
	}
	if b := use(c, "config", c.Config, &c.run.configs, c.run.readConfig); b != nil && userdata.CheckHostname(c.Hostname) == nil {
		p.source = b
		for _, problem := range pack.CheckNode(b.Metadata, c.Hostname) {
			c.report("config", problem)
		}
		if c.Delivery != byURL {
			c.putOnDisk(p, &b.Bundle)
		} else if c.run.baseURL != "" {
			settings.Platform.Routerd.Pointer = c.publish(p, *b)
		}
	}
	var problems diag.List
	p.seed, problems = seed.New(settings)
	if p.seed != nil && p.Cloud.Flag != "" {
		problems = append(problems, seed.CheckSize(c.Provider, p.seed.Files[seed.UserDataFile])...)
	}
	c.place(problems)
	if c.problems.HasErrors() {
		return nil
	}
	p.Node, p.Network = c.Node, len(settings.Network) > 0
	return p
}

// place puts the seed's problems that are in no file at the key that they name.
func (c *checker) place(problems diag.List) {
	for _, p := range problems {
		switch {
		case p.Code == code.HostnameMissing:
		case p.File != "":
			c.problems = append(c.problems, p)
		case p.Code == code.DigestRequired || p.Code == code.PointerIncomplete:
			c.report("config_url", p)
		case p.Code == code.LoginDisabled:
			c.report("disable_root", p)
		default:
			c.report(p.Setting, p)
		}
	}
}

func (c *checker) platform() userdata.Platform {
	on := func(flag *bool) bool { return flag != nil && *flag }
	var keys []string
	for _, item := range c.SSHAuthorizedKeys {
		// A CSV cell holds several keys as lines.
		keys = slices.AppendSeq(keys, strings.Lines(item))
	}
	for _, name := range c.SSHKey {
		keys = append(keys, use(c, "ssh_key", name, &c.run.keys, parseFile(c.run, seed.ParseKeys))...)
	}
	p := userdata.Platform{
		Hostname: c.Hostname, LoginUser: c.LoginUser, AuthorizedKeys: keys, PasswordHash: c.PasswordHash,
		DisableRoot: on(c.DisableRoot), SSHPasswordAuth: on(c.SSHPwauth),
		KeepLinks: c.KeepLinks, ConfirmTimeout: c.ConfirmTimeout, HealthChecks: c.HealthChecks,
		Routerd: userdata.Routerd{NodeRole: c.Role, TransportSecretRef: c.TransportSecretRef, ReportURL: c.ReportURL, KeepUplinkDHCP: on(c.KeepUplinkDHCP)},
	}
	// A key under defaults is meant for the nodes that have a config_url.
	if c.Config == "" && (c.ConfigURL+c.ConfigSHA256+c.ConfigSignatureURL != "" || c.own("config_public_key")) {
		p.Routerd.Pointer = userdata.Pointer{URL: c.ConfigURL, SHA256: c.ConfigSHA256, PublicKey: c.ConfigPublicKey, SignatureURL: c.ConfigSignatureURL}
	}
	return p
}

// network returns the node's network-config, and claims its MACs and addresses.
func (c *checker) network() []byte {
	l := c.link()
	if l.mac != "" {
		c.claims = append(c.claims, claim{key: "mac", what: "MAC " + l.mac})
	}
	key, config := "address", l.config()
	text := use(c, "network_config", c.NetworkConfig, &c.run.networks, parseFile(c.run, seed.ParseNetwork))
	if text != nil {
		key = "network_config"
		config, _ = netconfig.Parse("", text)
	} else if len(config.Links) > 0 {
		text = config.Marshal()
	}
	for _, link := range config.Links {
		if link.MAC != "" && link.MAC != l.mac {
			c.claims = append(c.claims, claim{key: key, what: "MAC " + link.MAC})
		}
		for _, prefix := range link.Addresses {
			if prefix.Addr().IsGlobalUnicast() {
				c.claims = append(c.claims, claim{key: key, what: "address " + prefix.Addr().String()})
			}
		}
	}
	if _, inCloud := clouds[c.Provider]; inCloud && text != nil {
		c.fail(key, "a node on "+c.Provider+" gets nothing but user-data, and so no "+key, "remove it: the cloud's DHCP gives the address")
	}
	return text
}

// publishedMode is the mode of a config's bundle in www/. What is known to be
// secret goes there only when allowed; what merely looks so earns a warning.
func (c *checker) publishedMode(b config) fs.FileMode {
	var secret string
	switch {
	case len(b.Secrets) > 0:
		secret = "config has secrets/"
	case b.wasEncrypted:
		secret = "config has an encrypted router.yaml"
	case b.inlineSecret != nil:
		c.problems = append(c.problems, b.inlineSecret...)
		return private
	default:
		return public
	}
	if c.run.AllowSecrets {
		c.problems = append(c.problems, diag.Warningf(code.SecretsByURL, "www/ holds secrets").WithHint("serve it only over HTTPS and with access control"))
	} else {
		c.report("config", diag.Errorf(code.SecretsByURL, "%s, which would be published in www/ as plain text", secret).WithHint("use delivery: disk, or pass --allow-secrets"))
	}
	return private
}

// publish bundles the config for this node alone, under a name that is its digest.
func (c *checker) publish(p *prepared, b config) userdata.Pointer {
	mode := c.publishedMode(b)
	b.Metadata = bundle.Metadata{Node: c.Hostname, Version: cmp.Or(c.ConfigVersion, b.Metadata.Version), Created: c.run.created}
	if c.ConfigVersion < 0 {
		c.fail("config_version", "config_version cannot be negative", "count up from 1")
		return userdata.Pointer{}
	}
	data, err := b.Encode(bundle.TarZstd)
	if err != nil {
		c.fail("config", err.Error(), "")
		return userdata.Pointer{}
	}
	pointer := userdata.Pointer{SHA256: bundle.Digest(data)}
	name := path.Join(c.Hostname, pointer.SHA256+"."+string(bundle.TarZstd))
	pointer.URL = c.run.baseURL + "/" + name
	published := file{path.Join(wwwDir, name), data, mode}
	p.files = append(p.files, published)
	if key := c.run.Key; key != nil {
		pointer.PublicKey = key.Public()
		p.files = append(p.files, file{published.path + sign.Extension, key.Sign(data, path.Base(name)), public})
	}
	p.config = &configRecord{URL: pointer.URL, SHA256: pointer.SHA256, Size: len(data), Signed: c.run.Key != nil}
	return pointer
}

func (c *checker) putOnDisk(p *prepared, b *bundle.Bundle) {
	image, err := seed.NewConfigDisk(b).Encode(seed.ISO)
	if err != nil {
		c.fail("config", err.Error(), "")
	}
	p.files, p.ConfigDisk = append(p.files, file{path.Join(c.Hostname, configISO), image, private}), true
	p.config = &configRecord{SHA256: bundle.Digest(b.Config), Size: len(b.Config)}
}
