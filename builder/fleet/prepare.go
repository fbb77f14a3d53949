package fleet

import (
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// prepared is a node of which every part that can be wrong has been made.
type prepared struct {
	attachment
	// settings are what the seed is made from, until it has been.
	settings *seed.Settings
	seed     *seed.Seed
	seedDisk []byte
	// macs are those that the node expects its cards to have, in order.
	macs []string
	// files holds the bundle or the config disk, and config describes it.
	files  []file
	config *fleetdir.Config
	// source is what they were made from.
	source    *config
	sealed    sealing
	hostKey   hostKey
	knownHost string
	// image and orders are nil but for a follower.
	image  *order.Image
	orders *orders
}

// gather reads every input of the node. What finish makes of it depends on nothing
// else but the options of the run and the output folder, which lets a receipt stand for that.
func (c *checker) gather() *prepared {
	c.checkHostname()
	c.checkDelivery()
	c.checkLinks()
	p := &prepared{attachment: attachment{Cloud: clouds[c.Provider], StateDisk: c.State == nil || *c.State, StateBytes: c.checkProxmox()}}
	p.settings = &seed.Settings{
		Platform: c.platform(), Network: c.network(p), AllowSecrets: c.run.AllowSecrets,
		Document: use(c, "user_data", c.UserData, &c.run.documents, parseFile(c.run, c.run.parseUserData)),
	}
	p.source, p.hostKey = c.config(), c.hostKey()
	c.configKey, c.configKeyErr = c.readConfigKey()
	if p.knownHost = c.knownHost(p.hostKey); c.Delivery == byFollow {
		p.image = c.release()
	}
	return p
}

// finish returns nil if the node has an error.
func (c *checker) finish(p *prepared) *prepared {
	if p.source != nil {
		problems := p.source.check()
		if c.problems = append(c.problems, problems...); problems.HasErrors() {
			p.source = nil
		}
	}
	settings := *p.settings
	p.settings = nil
	settings.Platform.Routerd.ReportURL = c.reportURL(settings.Document)
	settings.Platform.Routerd.Pointer = c.deliver(p)
	var problems diag.List
	p.seed, problems = seed.New(settings)
	if p.seed != nil && p.Cloud.Flag != "" {
		problems = append(problems, seed.CheckSize(c.Provider, p.seed.Files[seed.UserDataFile])...)
	}
	if c.place(problems); c.Delivery == byFollow && p.seed != nil {
		c.follow(p)
	}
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
		case p.Code == code.PointerIncomplete && c.Delivery == byFollow && p.File == "":
			// The key comes with --sign-key, whose absence is reported where it matters.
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
	return userdata.Platform{
		Hostname: c.Hostname, LoginUser: c.LoginUser, AuthorizedKeys: keys, PasswordHash: c.PasswordHash,
		DisableRoot: on(c.DisableRoot), SSHPasswordAuth: on(c.SSHPwauth),
		KeepLinks: c.KeepLinks, ConfirmTimeout: c.ConfirmTimeout, HealthChecks: c.HealthChecks, RebootWindow: c.RebootWindow,
		Routerd: userdata.Routerd{NodeRole: c.Role, TransportSecretRef: c.TransportSecretRef, KeepUplinkDHCP: on(c.KeepUplinkDHCP)},
	}
}

// network returns the node's network-config, and claims its MACs and addresses.
func (c *checker) network(p *prepared) []byte {
	l := c.link()
	if l.mac != "" {
		c.claims = append(c.claims, claim{key: "mac", what: "MAC " + l.mac})
		p.macs = []string{l.mac}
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
		if link.Kind == netconfig.Ethernet && link.MAC != "" && !slices.Contains(p.macs, link.MAC) {
			p.macs = append(p.macs, link.MAC)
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
