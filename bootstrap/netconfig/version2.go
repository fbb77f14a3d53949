package netconfig

import (
	"errors"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// linkV2 is a link of network-config version 2, which is netplan's format.
type linkV2 struct {
	Match *struct {
		MAC    macAddress `yaml:"macaddress"`
		Name   string     `yaml:"name"`
		Driver string     `yaml:"driver"`
	} `yaml:"match"`
	// Links are never renamed, and the boot waits for no link in particular.
	SetName        string `yaml:"set-name"`
	Optional       bool   `yaml:"optional"`
	Renderer       string `yaml:"renderer"`
	DHCPIdentifier string `yaml:"dhcp-identifier"`

	MAC      macAddress `yaml:"macaddress"`
	MTU      int        `yaml:"mtu"`
	DHCP4    bool       `yaml:"dhcp4"`
	DHCP6    bool       `yaml:"dhcp6"`
	AcceptRA *bool      `yaml:"accept-ra"`
	Lease    struct {
		Metric    uint32 `yaml:"route-metric"`
		UseRoutes *bool  `yaml:"use-routes"`
		UseDNS    *bool  `yaml:"use-dns"`
	} `yaml:"dhcp4-overrides"`
	Addresses   []prefixV2 `yaml:"addresses"`
	Gateway4    address    `yaml:"gateway4"`
	Gateway6    address    `yaml:"gateway6"`
	Nameservers struct {
		Addresses []servers `yaml:"addresses"`
		Search    []domains `yaml:"search"`
	} `yaml:"nameservers"`
	Routes []struct {
		To     string  `yaml:"to"`
		Via    address `yaml:"via"`
		Metric uint32  `yaml:"metric"`
		OnLink bool    `yaml:"on-link"`
		Scope  string  `yaml:"scope"`
		Table  string  `yaml:"table"`
		Type   string  `yaml:"type"`
	} `yaml:"routes"`

	VLANID     int      `yaml:"id"`
	Parent     string   `yaml:"link"`
	Members    []string `yaml:"interfaces"`
	Parameters struct {
		Mode string `yaml:"mode"`
		STP  *bool  `yaml:"stp"`
	} `yaml:"parameters"`
}

// prefixV2 is an address, which may also be the one key of a map of options.
type prefixV2 string

func (p *prefixV2) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 {
		n = n.Content[0]
	}
	*p = prefixV2(n.Value)
	_, err := parsePrefix(n.Value, "")
	return err
}

func (b *builder) version2(root *yaml.Node) {
	var top struct {
		Version   string               `yaml:"version"`
		Renderer  string               `yaml:"renderer"`
		Ethernets map[string]yaml.Node `yaml:"ethernets"`
		Bonds     map[string]yaml.Node `yaml:"bonds"`
		Bridges   map[string]yaml.Node `yaml:"bridges"`
		VLANs     map[string]yaml.Node `yaml:"vlans"`
	}
	b.decode(root, "", &top)
	for _, kind := range []Kind{Ethernet, Bond, Bridge, VLAN} {
		for id, n := range yamldoc.Pairs(yamldoc.Get(root, string(kind)+"s")) {
			if v := new(linkV2); id.Value != "renderer" && b.decode(n, string(kind)+"s[]", v) {
				l, err := v.link(id.Value, kind)
				b.add(b.at(id), l, err)
			}
		}
	}
}

func (v linkV2) link(id string, kind Kind) (Link, error) {
	isOff := func(setting *bool) bool { return setting != nil && !*setting }
	l := Link{
		ID: id, Kind: kind, Name: id, MAC: string(v.MAC), MTU: v.MTU, DHCP4: v.DHCP4, DHCP6: v.DHCP6, AcceptRA: v.AcceptRA,
		DHCPMetric: int(v.Lease.Metric), NoDHCPRoutes: isOff(v.Lease.UseRoutes), NoDHCPDNS: isOff(v.Lease.UseDNS),
		DNS: flatten(v.Nameservers.Addresses), Search: flatten(v.Nameservers.Search),
	}
	switch kind {
	case Ethernet:
		if v.MAC != "" {
			return l, errors.New(`a card's address is never changed: to find it by that address, put macaddress under "match:"`)
		}
		if v.Match != nil {
			l.MAC, l.Name, l.Driver = string(v.Match.MAC), v.Match.Name, v.Match.Driver
		}
	case VLAN:
		l.Lower, l.VLANID = []string{v.Parent}, v.VLANID
	case Bond:
		l.Lower, l.BondMode = v.Members, v.Parameters.Mode
	case Bridge:
		l.Lower, l.STP = v.Members, v.Parameters.STP != nil && *v.Parameters.STP
	}
	for _, text := range v.Addresses {
		prefix, _ := parsePrefix(string(text), "")
		l.Addresses = append(l.Addresses, prefix)
	}
	return l, v.addRoutes(&l)
}

func (v linkV2) addRoutes(l *Link) error {
	for _, gateway := range []address{v.Gateway4, v.Gateway6} {
		if gateway.ip.IsValid() {
			l.Routes = append(l.Routes, DefaultRoute(gateway.ip))
		}
	}
	for _, r := range v.Routes {
		if r.Table != "" || r.Type != "" && r.Type != "unicast" {
			return errors.New("the bootstrap network has only unicast routes, in the main table")
		}
		route, err := parseRoute(r.To, "", r.Via.ip, r.Metric)
		if err != nil {
			return err
		}
		route.OnLink = r.OnLink
		l.Routes = append(l.Routes, route)
	}
	return nil
}
