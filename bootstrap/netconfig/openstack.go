package netconfig

import (
	"cmp"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

type openStackData struct {
	Links    []openStackLink `yaml:"links"`
	Networks []struct {
		Link     string             `yaml:"link"`
		Type     string             `yaml:"type"`
		Address  string             `yaml:"ip_address"`
		Netmask  string             `yaml:"netmask"`
		Gateway  address            `yaml:"gateway"`
		Routes   []routeV1          `yaml:"routes"`
		DNS      []servers          `yaml:"dns_nameservers"`
		Services []openStackService `yaml:"services"`
	} `yaml:"networks"`
	Services []openStackService `yaml:"services"`
}

// openStackCore is what the links cannot do without.
type openStackCore struct {
	Links    []openStackLink `yaml:"links"`
	Networks []struct {
		Link string `yaml:"link"`
	} `yaml:"networks"`
}

type openStackLink struct {
	ID          string     `yaml:"id"`
	Type        string     `yaml:"type"`
	MAC         macAddress `yaml:"ethernet_mac_address"`
	MTU         int        `yaml:"mtu"`
	VLANLink    string     `yaml:"vlan_link"`
	VLANID      int        `yaml:"vlan_id"`
	VLANMAC     macAddress `yaml:"vlan_mac_address"`
	BondMembers []string   `yaml:"bond_links"`
	BondMode    string     `yaml:"bond_mode"`
}

type openStackService struct {
	Type    string  `yaml:"type"`
	Address address `yaml:"address"`
}

func nameServers(services []openStackService) (dns servers) {
	for _, service := range services {
		if service.Type == "dns" && service.Address.ip.IsValid() {
			dns = append(dns, service.Address.ip)
		}
	}
	return dns
}

// openStack reads network_data.json. A program wrote it, so its many other keys
// pass in silence.
func (b *builder) openStack(root *yaml.Node) {
	var data openStackData
	problems := slices.DeleteFunc(b.doc.DecodeNode(root, "", &data), func(p diag.Problem) bool { return p.Code == code.UnknownKey })
	if b.problems = append(b.problems, problems...); len(problems) > 0 && !b.readable(root, new(openStackCore)) {
		return
	}
	b.dns = unique(nameServers(data.Services))
	for i, link := range data.Links {
		v := link.version1(i)
		for _, n := range data.Networks {
			if n.Link == link.ID {
				kind := cmp.Or(map[string]string{"ipv4": "static", "ipv6": "static6", "ipv4_dhcp": "dhcp4", "ipv6_dhcp": "dhcp6"}[n.Type], n.Type)
				v.Subnets = append(v.Subnets, subnetV1{
					Type: kind, Address: n.Address, Netmask: n.Netmask, Gateway: n.Gateway, Routes: n.Routes,
					DNS: append(slices.Clone(n.DNS), nameServers(n.Services)),
				})
			}
		}
		l, err := v.link()
		l.ID = link.ID
		b.add(b.at(yamldoc.Get(root, "links", i)), l, err)
	}
}

// version1 names a bond or VLAN itself, as OpenStack's ids are too long for names.
func (link openStackLink) version1(index int) linkV1 {
	v := linkV1{Type: link.Type, MAC: cmp.Or(link.VLANMAC, link.MAC), MTU: link.MTU}
	switch Kind(link.Type) {
	case VLAN:
		v.Name, v.VLANLink, v.VLANID = fmt.Sprintf("vlan%d.%d", index, link.VLANID), link.VLANLink, link.VLANID
	case Bond:
		v.Name, v.BondMembers, v.Params.BondMode = fmt.Sprintf("bond%d", index), link.BondMembers, link.BondMode
	default:
		v.Type = "physical"
	}
	return v
}
