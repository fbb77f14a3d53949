package netconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Marshal writes the Ethernet links as network-config version 2: how each is
// found, DHCP, addresses, routes and name servers. Every value is quoted, as
// cloud-init reads some bare MAC addresses as numbers.
func (c Config) Marshal() []byte {
	out := bytes.NewBufferString("version: 2\nethernets:\n")
	for i, l := range c.Links {
		if l.Kind != Ethernet && l.Kind != "" {
			continue
		}
		fmt.Fprintf(out, "  %q:\n", cmp.Or(l.ID, l.Name, "eth"+strconv.Itoa(i)))
		if l.MAC != "" {
			fmt.Fprintf(out, "    match: {macaddress: %q}\n", l.MAC)
		} else if l.Name != "" && l.ID != "" && l.Name != l.ID {
			fmt.Fprintf(out, "    match: {name: %q}\n", l.Name)
		}
		fmt.Fprintf(out, "    dhcp4: %t\n    dhcp6: %t\n    addresses: %s\n", l.DHCP4, l.DHCP6, quotedList(l.Addresses))
		if len(l.Routes) > 0 {
			out.WriteString("    routes:\n")
		}
		for _, route := range l.Routes {
			fmt.Fprintf(out, "      - to: %q\n", route.To)
			if route.Via.IsValid() {
				fmt.Fprintf(out, "        via: %q\n", route.Via)
			}
			if l.onLink(route) {
				out.WriteString("        on-link: true\n")
			}
			if route.Metric != 0 {
				fmt.Fprintf(out, "        metric: %d\n", route.Metric)
			}
		}
		if len(l.DNS)+len(l.Search) > 0 {
			fmt.Fprintf(out, "    nameservers: {addresses: %s, search: %s}\n", quotedList(l.DNS), quotedList(l.Search))
		}
	}
	return out.Bytes()
}

func quotedList[T any](list []T) string {
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = strconv.Quote(fmt.Sprint(item))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
