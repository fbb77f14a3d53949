package netconfig

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// coreV2 is what a link cannot do without.
type coreV2 struct {
	Match *struct {
		MAC    macAddress `yaml:"macaddress"`
		Name   string     `yaml:"name"`
		Driver string     `yaml:"driver"`
	} `yaml:"match"`
	DHCP4     bool       `yaml:"dhcp4"`
	DHCP6     bool       `yaml:"dhcp6"`
	Addresses []prefixV2 `yaml:"addresses"`
	VLANID    int        `yaml:"id"`
	Parent    string     `yaml:"link"`
	Members   []string   `yaml:"interfaces"`
}

// linkV2 is a link of network-config version 2, which is netplan's format.
type linkV2 struct {
	coreV2 `yaml:",inline"`
	// Links are never renamed, and the boot waits for no link in particular.
	SetName        string `yaml:"set-name"`
	Optional       bool   `yaml:"optional"`
	Renderer       string `yaml:"renderer"`
	DHCPIdentifier string `yaml:"dhcp-identifier"`

	MAC      string `yaml:"macaddress"`
	MTU      int    `yaml:"mtu"`
	AcceptRA *bool  `yaml:"accept-ra"`
	Lease    struct {
		Metric    uint32 `yaml:"route-metric"`
		UseRoutes *bool  `yaml:"use-routes"`
		UseDNS    *bool  `yaml:"use-dns"`
	} `yaml:"dhcp4-overrides"`
	Gateway4    address `yaml:"gateway4"`
	Gateway6    address `yaml:"gateway6"`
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
			if v := new(linkV2); id.Value != "renderer" && b.decodeLink(n, string(kind)+"s[]", v, new(coreV2)) {
				b.add(b.at(id), v.link(id.Value, kind), nil)
			}
		}
	}
}

func (v linkV2) link(id string, kind Kind) draft {
	isOff := func(setting *bool) bool { return setting != nil && !*setting }
	l := draft{Link: Link{
		ID: id, Kind: kind, Name: id, MTU: v.MTU, DHCP4: v.DHCP4, DHCP6: v.DHCP6, AcceptRA: v.AcceptRA,
		DHCPMetric: int(v.Lease.Metric), NoDHCPRoutes: isOff(v.Lease.UseRoutes), NoDHCPDNS: isOff(v.Lease.UseDNS),
		DNS: flatten(v.Nameservers.Addresses), Search: flatten(v.Nameservers.Search),
	}}
	v.setMAC(&l)
	switch kind {
	case Ethernet:
		if v.Match != nil {
			l.MAC, l.Name, l.Driver = string(v.Match.MAC), v.Match.Name, v.Match.Driver
		}
	case VLAN:
		l.Lower, l.VLANID = []string{v.Parent}, v.VLANID
	case Bond:
		l.Lower, l.BondMode = v.Members, bondMode(v.Parameters.Mode)
	case Bridge:
		l.Lower, l.STP = v.Members, v.Parameters.STP != nil && *v.Parameters.STP
	}
	for _, text := range v.Addresses {
		prefix, _ := parsePrefix(string(text), "")
		l.Addresses = append(l.Addresses, prefix)
	}
	v.addRoutes(&l)
	return l
}

func (v linkV2) setMAC(l *draft) {
	switch mac, err := ParseMAC(v.MAC); {
	case v.MAC == "" || v.MAC == "permanent":
	case l.Kind == Ethernet:
		l.skip("macaddress", `a card's address is never changed: to find it by that address, put macaddress under "match:"`)
	case err != nil:
		l.refuse("macaddress: " + err.Error())
	default:
		l.MAC = mac
	}
}

func (v linkV2) addRoutes(l *draft) {
	for _, gateway := range []address{v.Gateway4, v.Gateway6} {
		if gateway.ip.IsValid() {
			l.Routes = append(l.Routes, DefaultRoute(gateway.ip))
		}
	}
	for _, r := range v.Routes {
		if !slices.Contains([]string{"", "254", "main"}, r.Table) || r.Type != "" && r.Type != "unicast" {
			l.skip("a route that is not a unicast route in the main table", "the bootstrap network has no others; set it in router.yaml")
			continue
		}
		route, err := parseRoute(r.To, "", r.Via.ip, r.Metric)
		route.OnLink = r.OnLink
		l.addRoute(r.Via, route, err)
	}
}
