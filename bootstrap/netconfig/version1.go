package netconfig

import (
	"cmp"
	"errors"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// linkV1 is a link of network-config version 1. The interfaces file and
// network_data.json are read into it too.
type linkV1 struct {
	Type     string     `yaml:"type"`
	Name     string     `yaml:"name"`
	ID       string     `yaml:"id"`
	MAC      macAddress `yaml:"mac_address"`
	MTU      int        `yaml:"mtu"`
	AcceptRA *bool      `yaml:"accept-ra"`
	Subnets  []subnetV1 `yaml:"subnets"`

	VLANLink      string   `yaml:"vlan_link"`
	VLANID        int      `yaml:"vlan_id"`
	BondMembers   []string `yaml:"bond_interfaces"`
	BridgeMembers []string `yaml:"bridge_interfaces"`
	Params        struct {
		BondMode string `yaml:"bond-mode"`
		STP      bool   `yaml:"bridge_stp"`
	} `yaml:"params"`
}

// coreV1 is what a link cannot do without.
type coreV1 struct {
	Type    string     `yaml:"type"`
	Name    string     `yaml:"name"`
	MAC     macAddress `yaml:"mac_address"`
	Bonded  []string   `yaml:"bond_interfaces"`
	Bridged []string   `yaml:"bridge_interfaces"`
	Subnets []struct {
		Type string `yaml:"type"`
	} `yaml:"subnets"`
}

type subnetV1 struct {
	Type      string    `yaml:"type"`
	Control   string    `yaml:"control"`
	Address   string    `yaml:"address"`
	Netmask   string    `yaml:"netmask"`
	Prefix    string    `yaml:"prefix"`
	Broadcast address   `yaml:"broadcast"`
	Gateway   address   `yaml:"gateway"`
	Metric    uint32    `yaml:"metric"`
	DNS       []servers `yaml:"dns_nameservers"`
	Search    []domains `yaml:"dns_search"`
	Routes    []routeV1 `yaml:"routes"`
}

type routeV1 struct {
	Type        string  `yaml:"type"`
	Network     string  `yaml:"network"`
	Destination string  `yaml:"destination"`
	Netmask     string  `yaml:"netmask"`
	Prefix      string  `yaml:"prefix"`
	Gateway     address `yaml:"gateway"`
	Metric      uint32  `yaml:"metric"`
}

type nameserverV1 struct {
	Type      string    `yaml:"type"`
	Address   []servers `yaml:"address"`
	Search    []domains `yaml:"search"`
	Interface string    `yaml:"interface"`
}

func (b *builder) version1(root *yaml.Node) {
	var top struct {
		Version string      `yaml:"version"`
		Config  []yaml.Node `yaml:"config"`
	}
	b.decode(root, "", &top)
	var nameservers []*yaml.Node
	for i := range top.Config {
		n := &top.Config[i]
		switch yamldoc.Scalar(yamldoc.Get(n, "type")) {
		case "loopback":
		case "nameserver":
			nameservers = append(nameservers, n)
		case "route":
			b.globalRoute(n)
		default:
			if v := new(linkV1); n.Kind != 0 && b.decodeLink(n, "config[]", v, new(coreV1)) {
				l, err := v.link()
				b.add(b.at(n), l, err)
			}
		}
	}
	for _, n := range nameservers {
		b.nameserver(n)
	}
}

func (b *builder) nameserver(n *yaml.Node) {
	var v nameserverV1
	b.decode(n, "config[]", &v) // A bad item costs only itself.
	dns, search := &b.dns, &b.search
	if l := b.find(v.Interface); l != nil {
		dns, search = &l.DNS, &l.Search
	}
	*dns, *search = unique(append(*dns, flatten(v.Address)...)), unique(append(*search, flatten(v.Search)...))
}

func (b *builder) globalRoute(n *yaml.Node) {
	var v routeV1
	if !b.decode(n, "config[]", &v) {
		return
	}
	route, err := v.route()
	if err != nil {
		b.fail(b.at(n), "%v", err)
		return
	}
	b.routes = append(b.routes, located[Route]{route, b.at(n)})
}

func (v routeV1) route() (Route, error) {
	return parseRoute(cmp.Or(v.Network, v.Destination), cmp.Or(v.Prefix, v.Netmask), v.Gateway.ip, v.Metric)
}

func (v linkV1) link() (draft, error) {
	l := draft{Link: Link{
		ID: cmp.Or(v.Name, v.ID, string(v.MAC)), Kind: Kind(v.Type), Name: v.Name, MAC: string(v.MAC), MTU: v.MTU, AcceptRA: v.AcceptRA,
		Lower: slices.Concat(v.BondMembers, v.BridgeMembers), BondMode: bondMode(v.Params.BondMode), STP: v.Params.STP,
	}}
	switch l.Kind {
	case "physical":
		l.Kind, l.Lower = Ethernet, nil
	case VLAN:
		l.Lower, l.VLANID = []string{v.VLANLink}, v.VLANID
	case Bond, Bridge:
	default:
		return l, errors.New("its type must be physical, vlan, bond, bridge, nameserver or route")
	}
	for _, subnet := range v.Subnets {
		if err := subnet.addTo(&l); err != nil {
			return l, err
		}
	}
	return l, nil
}

func (v subnetV1) addTo(l *draft) error {
	switch v.Type {
	case "dhcp", "dhcp4":
		l.DHCP4, l.DHCPMetric = true, int(v.Metric)
	case "dhcp6", "ipv6_dhcpv6-stateful":
		l.DHCP6 = true
	case "ipv6_slaac", "ipv6_dhcpv6-stateless":
		l.AcceptRA = new(true)
	case "static", "static6":
		prefix, err := parsePrefix(v.Address, cmp.Or(v.Prefix, v.Netmask))
		if err != nil {
			return err
		}
		l.Addresses = append(l.Addresses, prefix)
	case "manual", "loopback":
	default:
		l.refuse("a subnet's type must be static, static6, dhcp4, dhcp6, ipv6_slaac or manual")
		return nil
	}
	if v.Gateway.ip.IsValid() && !v.Gateway.ip.IsUnspecified() {
		route := DefaultRoute(v.Gateway.ip)
		route.Metric = int(v.Metric)
		l.Routes = append(l.Routes, route)
	}
	for _, r := range v.Routes {
		route, err := r.route()
		l.addRoute(r.Gateway, route, err)
	}
	l.DNS, l.Search = append(l.DNS, flatten(v.DNS)...), append(l.Search, flatten(v.Search)...)
	return nil
}
