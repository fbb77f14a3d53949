package netconfig

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// iface gathers the stanzas of one link in an interfaces file.
type iface struct {
	linkV1
	at  diag.Problem
	err error
}

// interfaces reads Debian's interfaces file, as Proxmox writes it on a config drive.
func (b *builder) interfaces(name string, text []byte) {
	var all []*iface
	var current *iface
	for i, line := range strings.Split(string(text), "\n") {
		at := diag.Problem{File: name, Line: i + 1, Column: 1}
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || words[0][0] == '#' || words[0] == "auto" || strings.HasPrefix(words[0], "allow-"):
		case i >= maxValues || len(all) > maxLinks:
			b.fail(at, "there are more than %d lines or %d links", maxValues, maxLinks)
			return
		case words[0] == "iface" && len(words) == 4:
			link, _, _ := strings.Cut(words[1], ":")
			j := slices.IndexFunc(all, func(other *iface) bool { return other.Name == link })
			if j < 0 {
				j, all = len(all), append(all, &iface{linkV1: linkV1{Type: "physical", Name: link}, at: at})
			}
			current = all[j]
			current.Subnets = append(current.Subnets, subnetV1{Type: subnetType(words[2], words[3])})
		case words[0] == "iface":
			b.fail(at, `a stanza starts with "iface NAME inet METHOD"`)
			current = nil
		default:
			b.option(current, words, at)
		}
	}
	for _, v := range all {
		l, err := v.link()
		if b.add(v.at, l, cmp.Or(v.err, err)); b.find(l.ID) != nil {
			b.imply(v.at, l.Link)
		}
	}
}

func subnetType(family, method string) string {
	switch {
	case family == "inet6" && method == "dhcp":
		return "dhcp6"
	case method == "auto":
		return "ipv6_slaac"
	}
	return method
}

func (b *builder) option(v *iface, words []string, at diag.Problem) {
	name, value := strings.ReplaceAll(words[0], "_", "-"), strings.Join(words[1:], " ")
	if v != nil {
		if err := v.set(name, value); !errors.Is(err, errors.ErrUnsupported) {
			// A wrong MAC would leave the card to be guessed. Any other option costs only itself.
			if err != nil && name == "hwaddress" {
				v.at, v.err = at, errors.New(name+": "+err.Error())
			} else if err != nil {
				b.fail(at, "link %s: %s: %v", yamldoc.Name(v.Name), name, err)
			}
			return
		}
	}
	at.Code, at.Severity, at.Message = code.UnknownKey, diag.Warning, "unknown option "+yamldoc.Name(name)+" is ignored"
	b.problems = append(b.problems, at)
}

func (v *iface) set(name, value string) (err error) {
	subnet := &v.Subnets[len(v.Subnets)-1]
	switch name {
	case "address":
		subnet.Address = value
	case "netmask":
		subnet.Netmask = value
	case "network", "broadcast":
	case "gateway":
		return subnet.Gateway.UnmarshalText([]byte(value))
	case "hwaddress":
		return v.MAC.UnmarshalText([]byte(strings.TrimPrefix(value, "ether ")))
	case "mtu":
		if v.MTU, err = strconv.Atoi(value); err != nil {
			return errors.New("it is not a number")
		}
	case "dns-nameservers", "dns-nameserver":
		subnet.DNS = append(subnet.DNS, nil)
		return subnet.DNS[len(subnet.DNS)-1].UnmarshalText([]byte(value))
	case "dns-search":
		subnet.Search = append(subnet.Search, nil)
		return subnet.Search[len(subnet.Search)-1].UnmarshalText([]byte(value))
	default:
		return v.stack(name, value)
	}
	return nil
}

// stack reads the options that make a link a VLAN, bond or bridge, and so no card.
func (v *iface) stack(name, value string) error {
	members := slices.DeleteFunc(strings.Fields(value), func(word string) bool { return word == "none" })
	switch name {
	case "vlan-raw-device":
		v.Type, v.VLANLink = string(VLAN), value
		// The id ends the name, as in vlan20. The link's check reports its absence.
		id, _ := strconv.Atoi(v.Name[len(strings.TrimRight(v.Name, "0123456789")):])
		v.VLANID = cmp.Or(v.VLANID, id)
	case "vlan-id":
		v.VLANID, _ = strconv.Atoi(value)
	case "bridge-ports":
		v.Type, v.BridgeMembers = string(Bridge), members
	case "bridge-stp":
		v.Params.STP, _ = yamldoc.Bool(value)
	case "bond-slaves":
		if len(members) == 0 {
			// The members then name the bond, with an option that is not read.
			return errors.ErrUnsupported
		}
		v.Type, v.BondMembers = string(Bond), members
	case "bond-mode":
		v.Params.BondMode = value
	default:
		return errors.ErrUnsupported
	}
	return nil
}
