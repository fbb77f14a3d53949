package netconfig

import (
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// ParseMAC reads a MAC address with colons, hyphens, dots or nothing between its
// digits, and returns it in lower case with colons.
func ParseMAC(text string) (string, error) {
	text = strings.TrimSpace(text)
	mac, err := net.ParseMAC(text)
	if err != nil {
		mac, err = hex.DecodeString(text)
	}
	if err != nil || len(mac) != 6 {
		return "", errors.New("it is not a MAC address, such as bc:24:11:00:00:07")
	}
	return mac.String(), nil
}

type macAddress string

func (m *macAddress) UnmarshalText(text []byte) error {
	mac, err := ParseMAC(string(text))
	*m = macAddress(mac)
	return err
}

// address is an IP address without a zone, which could hold any text.
type address struct {
	ip netip.Addr
	// bad tells a value that could not be read from one that is absent.
	bad bool
}

func (a *address) UnmarshalYAML(n *yaml.Node) error { return a.UnmarshalText([]byte(n.Value)) }

func (a *address) UnmarshalText(text []byte) error {
	ip, err := netip.ParseAddr(strings.TrimSpace(string(text)))
	if ip.IsLinkLocalUnicast() && madeOf(ip.Zone(), "_-.") {
		// The link that has the setting is the zone.
		ip = ip.WithZone("")
	}
	if err != nil || ip.Zone() != "" {
		*a = address{bad: true}
		return errors.New("it is not an IP address")
	}
	*a = address{ip: ip}
	return nil
}

// servers is name servers, which one value may list with spaces between.
type servers []netip.Addr

func (s *servers) UnmarshalText(text []byte) error {
	for word := range strings.FieldsSeq(string(text)) {
		var a address
		if err := a.UnmarshalText([]byte(word)); err != nil {
			return err
		}
		*s = append(*s, a.ip)
	}
	return nil
}

// domains is search domains, which one value may list with spaces between.
type domains []string

func (d *domains) UnmarshalText(text []byte) error {
	for word := range strings.FieldsSeq(string(text)) {
		// After "~" a domain only picks the name servers to ask, and "~." stands for all.
		if !madeOf(strings.TrimPrefix(word, "~"), "_-.") || len(word) > 253 {
			return errors.New("it is not a domain name")
		}
		*d = append(*d, word)
	}
	return nil
}

func flatten[S ~[]T, T any](lists []S) (out []T) {
	for _, list := range lists {
		out = append(out, list...)
	}
	return out
}

// parsePrefix reads an address whose length follows a slash or comes separately,
// in either place as a number or as a mask.
func parsePrefix(text, mask string) (netip.Prefix, error) {
	if before, after, found := strings.Cut(text, "/"); found {
		text, mask = before, after
	}
	var a address
	if a.UnmarshalText([]byte(text)) != nil {
		return netip.Prefix{}, errors.New("an address is missing or is not an IP address")
	}
	mask = strings.TrimSpace(mask)
	length, err := strconv.Atoi(mask)
	if m, notMask := netip.ParseAddr(mask); notMask == nil {
		if ones, size := net.IPMask(m.AsSlice()).Size(); size == a.ip.BitLen() {
			length, err = ones, nil
		}
	}
	prefix := netip.PrefixFrom(a.ip, length)
	if err != nil || !prefix.IsValid() {
		return netip.Prefix{}, errors.New("an address needs a valid prefix length or netmask, as in 192.0.2.7/24")
	}
	return prefix, nil
}

// parseRoute reads a destination, which without a length is a single host.
func parseRoute(to, mask string, via netip.Addr, metric uint32) (Route, error) {
	if to == "default" {
		to, mask = DefaultRoute(via).To.String(), ""
	}
	if a, err := netip.ParseAddr(to); err == nil && mask == "" {
		if mask = strconv.Itoa(a.BitLen()); a.IsUnspecified() {
			mask = "0"
		}
	}
	if via.IsUnspecified() {
		via = netip.Addr{}
	}
	prefix, err := parsePrefix(to, mask)
	if err != nil {
		err = errors.New("a route's destination is not a network")
	} else if via.Is4() && prefix.Addr().Is6() {
		// The other way round is fine: the kernel takes an IPv6 next hop for IPv4.
		err = errors.New("an IPv6 route's gateway must be of the same address family")
	}
	return Route{To: prefix.Masked(), Via: via, Metric: int(metric)}, err
}

// bondModes are in the order of the kernel's numbers for them.
var bondModes = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"}

// bondMode names a mode that is given by its number.
func bondMode(text string) string {
	if i, err := strconv.Atoi(text); err == nil && i >= 0 && i < len(bondModes) {
		return bondModes[i]
	}
	return text
}
