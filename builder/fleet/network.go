package fleet

import (
	"net/netip"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/hostaddr"
)

// link is a node's static bootstrap network.
type link struct {
	mac           string
	addresses     []netip.Prefix
	gateways, dns []netip.Addr
}

// words splits values that hold several items, as a CSV cell has to.
func words(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, " "), func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' })
}

func (c *checker) link() link {
	before := len(c.problems)
	l := link{mac: c.mac(), gateways: c.hosts("gateway", c.Gateway, hostaddr.IsHost), dns: c.hosts("dns", c.DNS, hostaddr.IsServer)}
	for _, word := range words(c.Address) {
		prefix, err := netip.ParsePrefix(word)
		if err != nil || !hostaddr.IsHost(prefix.Addr()) {
			c.fail("address", "address must be a host's IP address with a prefix length", "write it like 192.0.2.8/24")
		} else if hostaddr.IsReserved(prefix, prefix.Addr()) {
			c.fail("address", "address is that of the network or its broadcast, not a host's", "write it like 192.0.2.8/24")
		}
		l.addresses = append(l.addresses, prefix)
	}
	if len(c.problems) == before && !c.misread {
		c.checkLink(l)
	}
	return l
}

func (c *checker) mac() string {
	if c.MAC == "" {
		return ""
	}
	mac, err := netconfig.ParseMAC(c.MAC)
	if err != nil {
		c.fail("mac", "mac is not the MAC address of a network card", `write it like "bc:24:11:00:00:08"`)
		return ""
	}
	return mac
}

func (c *checker) hosts(key string, values []string, fits func(netip.Addr) bool) (addrs []netip.Addr) {
	for _, word := range words(values) {
		addr, err := netip.ParseAddr(word)
		if err != nil || !fits(addr) {
			c.fail(key, key+" must be a host's IP address", "write it like 192.0.2.1, with no prefix length")
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

func (c *checker) checkLink(l link) {
	if len(l.addresses) == 0 {
		// Under defaults a gateway is meant for the nodes that have an address.
		for _, key := range []string{"gateway", "dns"} {
			if c.own(key) {
				c.fail(key, key+" has no effect without address", "add the node's address, or remove "+key)
			}
		}
		return
	}
	if l.mac == "" {
		c.fail("address", "address needs mac, which picks the link", "add the MAC address of the node's network card")
	}
	if c.NetworkConfig != "" {
		c.fail("address", "address and network_config cannot both be set", `remove one, or set network_config: ""`)
	}
	for _, gateway := range l.gateways {
		if addresses := hostaddr.Link(l.addresses); !addresses.IsNeighbour(gateway) {
			c.fail("gateway", "gateway "+gateway.String()+" is not another host on the network of address", "correct one of the two")
		} else if addresses.IsStray(gateway) {
			c.report("gateway", diag.Warningf(code.FleetInvalid, "gateway %s is outside the network of address, and is taken to be on the link", gateway).
				WithHint("correct one of the two or, if that is meant, make the address a /32 or /128"))
		}
	}
}

// config returns the link as a network-config, which is empty for DHCP.
func (l link) config() netconfig.Config {
	if len(l.addresses) == 0 {
		return netconfig.Config{}
	}
	uplink := netconfig.Link{ID: "uplink", Kind: netconfig.Ethernet, MAC: l.mac, Addresses: l.addresses, DNS: l.dns}
	for _, gateway := range l.gateways {
		uplink.Routes = append(uplink.Routes, netconfig.DefaultRoute(gateway))
	}
	return netconfig.Config{Links: []netconfig.Link{uplink}}
}
