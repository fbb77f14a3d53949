package fleet

import (
	"path"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// checkFollower reports what a node lacks in order to follow.
func (c *checker) checkFollower() {
	switch {
	case c.run.baseURL == "":
		c.fail("delivery", "delivery: follow needs base_url", "set base_url or pass --base-url")
	case c.run.Key == nil && !c.run.checkOnly:
		c.fail("delivery", "delivery: follow needs a key to sign the orders with", "pass --sign-key; 'routerd-iso keygen' makes one")
	case c.Config == "" && (c.ConfigURL == "" || c.ConfigSHA256 == ""):
		c.fail("delivery", "a follower needs a config", "set config, or config_url and config_sha256")
	case c.ConfigSignatureURL != "":
		c.fail("config_signature_url", "a follower has no use for config_signature_url, as its order is signed", "remove it")
	}
}

// checkOthers warns of a follower's keys on a node that is none. Under defaults they are meant for the followers.
func (c *checker) checkOthers() {
	for _, key := range []string{"follow_interval", "image"} {
		if c.own(key) {
			c.report(key, diag.Warningf(code.FleetInvalid, "%s has no effect on a node that follows no orders", key).WithHint("set delivery: follow"))
		}
	}
}

func (c *checker) followPointer() userdata.Pointer {
	if c.run.baseURL == "" || userdata.CheckHostname(c.Hostname) != nil {
		return userdata.Pointer{}
	}
	return userdata.Pointer{FollowURL: c.run.baseURL + "/" + path.Join(c.Hostname, order.FileName), FollowInterval: c.FollowInterval, PublicKey: c.seedKey()}
}

// reportURL gives a follower one unless it is told otherwise: to add it later takes a new seed.
func (c *checker) reportURL(document *userdata.Document) string {
	_, given := c.origin("report_url")
	if c.Delivery != byFollow || c.run.baseURL == "" || given != c.source || document != nil && document.Config.Routerd.ReportURL != "" {
		return c.ReportURL
	}
	return c.run.baseURL + "/report"
}

// follow works out the order of a follower that is otherwise valid.
func (c *checker) follow(p *prepared) {
	wanted := order.Order{Node: c.Hostname, Handovers: c.run.handovers, SSHAuthorizedKeys: c.loginKeys(p), Image: p.image}
	if p.config != nil {
		wanted.Config = order.Object{URL: path.Base(p.config.URL), SHA256: p.config.SHA256}
	} else if c.Config == "" {
		wanted.Config = c.foreignConfig()
	}
	if c.run.checkOnly || c.problems.HasErrors() {
		return
	}
	published, staged := c.run.readOrders(c.Hostname)
	// Without the list, the node would go back to the keys of its seed.
	if wanted.SSHAuthorizedKeys == nil && published.SSHAuthorizedKeys != nil {
		wanted.SSHAuthorizedKeys = []string{}
	}
	c.checkContinuity(published)
	var err error
	if p.orders, err = c.run.planOrders(wanted, published, staged); err != nil {
		c.fail("delivery", "no node would take this order: "+err.Error(), "")
		return
	}
	p.orders.IntervalSeconds = p.seed.Document.Config.Routerd.Pointer.Interval().Seconds()
}

// loginKeys returns the login user's, those of the operator's user-data included.
// It is nil if the fleet says nothing of keys, so that a cloud's own stay.
func (c *checker) loginKeys(p *prepared) (keys []string) {
	config := p.seed.Document.Config
	if c.SSHAuthorizedKeys != nil || c.SSHKey != nil {
		keys = []string{}
	}
	for _, key := range slices.Concat(config.AuthorizedKeys, config.DefaultUser.AuthorizedKeys) {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// foreignConfig checks config_url and config_sha256 as a seed would.
func (c *checker) foreignConfig() order.Object {
	pointer := userdata.Pointer{URL: c.ConfigURL, SHA256: c.ConfigSHA256}
	_, document, problems := userdata.Compose(userdata.Platform{Hostname: c.Hostname, Routerd: userdata.Routerd{Pointer: pointer}}, nil, c.run.AllowSecrets)
	if c.place(problems); strings.ContainsAny(c.ConfigURL, "?@") && !c.run.AllowSecrets {
		c.report("config_url", diag.Errorf(code.SecretsByURL, "config_url has a query or a password, which the order would publish").WithHint("use a plain URL, or pass --allow-secrets"))
	}
	pointer = document.Config.Routerd.Pointer
	return order.Object{URL: pointer.URL, SHA256: pointer.SHA256}
}
