// Package netfile tells the network files of other systems apart, so that a
// message can call one by its name.
package netfile

import (
	"bytes"
	"regexp"
	"sync"
)

// Format is a kind of network file that a node does not read.
type Format struct {
	// Name has its article.
	Name string
	// Hint says how to turn it into network-config.
	Hint string

	mark *regexp.Regexp
}

// head is how much of a file is looked at.
const head = 64 << 10

var formats = sync.OnceValue(func() []Format {
	format := func(name, mark, address, gateway string) Format {
		hint := "write network-config version 2: under a link of ethernets, put " + address + " in addresses, and " + gateway + " in routes: [{to: default, via: GATEWAY}]"
		return Format{name, hint, regexp.MustCompile(`(?m)^(` + mark + `)`)}
	}
	return []Format{
		format("a NetworkManager profile", `\[(connection|ipv4|ipv6)\]\s*$`, "address1", "its gateway"),
		format("a systemd-networkd file", `\[(Match|Network|NetDev)\]\s*$`, "Address=", "Gateway="),
		format("an ifcfg file", `(BOOTPROTO|IPADDR\d*|ONBOOT|STARTMODE)=`, "IPADDR with its PREFIX", "GATEWAY"),
		format("an OpenWrt network file", `config interface\b|network\.\w+=interface`, "ipaddr with its prefix length", "gateway"),
		format("an nmstate file", `interfaces:\s*\n\s*- (name|type|state):`, "ip with its prefix-length", "next-hop-address"),
		format("a RouterOS export", `/ip(v6)?[ /](address|route|dhcp-client)\b|/interface `, "address=", "gateway="),
		format("a VyOS or Junos config", `set interfaces |interfaces \{`, "address", "next-hop"),
		format("a dhcpcd.conf", `\s*static ip6?_address=`, "ip_address", "routers"),
		format("a Cisco IOS or FRR config", `interface \S+\s*\n( .*\n)* +(no )?ip(v6)? address\b`, "ip address with its prefix length", "the default route"),
		format("a BSD rc.conf", `ifconfig_\w+=`, "inet with its prefix length", "defaultrouter"),
		format("a list of ip commands, or their output", `(sudo )?ip (-[46] )?(a|addr|address|route) add |\d+: \S+: <[A-Z_,-]+> mtu `, "each address", "the default route"),
	}
})

// Foreign returns the format of a network file that a node does not read.
func Foreign(text []byte) (Format, bool) {
	for _, f := range formats() {
		if f.mark.Match(text[:min(len(text), head)]) {
			return f, true
		}
	}
	return Format{}, false
}

// IsInterfaces reports whether text is Debian's interfaces file, which a node reads.
func IsInterfaces(text []byte) bool {
	for line := range bytes.Lines(text) {
		if words := bytes.Fields(line); len(words) > 0 && words[0][0] != '#' {
			first := string(words[0])
			return first == "auto" || first == "iface" || first == "allow-hotplug" || first == "allow-auto" || first == "source" || first == "source-directory"
		}
	}
	return false
}

// IsKey reports whether a top-level key is one that only network-config has.
func IsKey(key string) bool {
	switch key {
	case "ethernets", "vlans", "bonds", "bridges", "wifis", "tunnels":
		return true
	}
	return false
}
