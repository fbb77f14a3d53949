package routerconfig

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Link is one Ethernet link, with the static settings that the seed gave it.
type Link struct {
	Name string
	MTU  int
	// DHCP asks for a lease beside the static addresses.
	DHCP      bool
	Addresses []netip.Prefix
	Gateways  []netip.Addr
	// Routes are those besides the default routes through Gateways.
	Routes []Route
}

// Route is a static route through a gateway.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

type resource[Spec any] struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name string `yaml:"name"`
	} `yaml:"metadata"`
	Spec Spec `yaml:"spec"`
}

type routerSpec struct {
	Resources []resource[netSpec] `yaml:"resources"`
}

// netSpec has the fields of every kind of resource that Default writes.
type netSpec struct {
	IfName      string `yaml:"ifname,omitempty"`
	AdminUp     bool   `yaml:"adminUp,omitempty"`
	Managed     bool   `yaml:"managed,omitempty"`
	MTU         int    `yaml:"mtu,omitempty"`
	Interface   string `yaml:"interface,omitempty"`
	Address     string `yaml:"address,omitempty"`
	Destination string `yaml:"destination,omitempty"`
	Via         string `yaml:"via,omitempty"`
}

// Default returns a config that only keeps the node reachable: each link has
// its static IPv4 addresses and routes, and a DHCP client if it asks for one or has no such address.
func Default(hostname string, links []Link) []byte {
	router := resource[routerSpec]{APIVersion: apiGroup + "v1alpha1", Kind: "Router"}
	router.Metadata.Name = resourceName(hostname, "routerd-live")
	var taken []string
	for _, link := range links {
		name := resourceName(link.Name, "link")
		for slices.Contains(taken, name) {
			name += "x"
		}
		taken = append(taken, name)
		router.Spec.Resources = append(router.Spec.Resources, link.resources(name)...)
	}
	out := bytes.NewBufferString("# Written by routerd-bootstrap. It only keeps this node reachable.\n")
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	_ = enc.Encode(router) // plain values always encode
	_ = enc.Close()
	return out.Bytes()
}

func (l Link) resources(name string) []resource[netSpec] {
	var resources []resource[netSpec]
	add := func(kind, name string, spec netSpec) {
		r := resource[netSpec]{APIVersion: "net.routerd.net/v1alpha1", Kind: kind, Spec: spec}
		r.Metadata.Name = name
		resources = append(resources, r)
	}
	add("Interface", name, netSpec{IfName: l.Name, AdminUp: true, Managed: true, MTU: l.MTU})
	static := false
	for i, address := range l.Addresses {
		if address.Addr().Is4() {
			static = true
			add("IPv4StaticAddress", fmt.Sprintf("%s-address%d", name, i+1), netSpec{Interface: name, Address: address.String()})
		}
	}
	if l.DHCP || !static {
		add("DHCPv4Client", name+"-dhcpv4", netSpec{Interface: name})
	}
	for i, route := range l.routes() {
		kind := "IPv6StaticRoute"
		if route.Via.Is4() {
			kind = "IPv4StaticRoute"
		}
		add(kind, fmt.Sprintf("%s-route%d", name, i+1), netSpec{Interface: name, Destination: route.To.Masked().String(), Via: route.Via.String()})
	}
	return resources
}

func (l Link) routes() []Route {
	var routes []Route
	for _, gateway := range l.Gateways {
		routes = append(routes, Route{To: netip.PrefixFrom(gateway, 0), Via: gateway})
	}
	return slices.DeleteFunc(append(routes, l.Routes...), func(r Route) bool { return !r.To.IsValid() || !r.Via.IsValid() })
}

// resourceName reduces text to lower-case letters, digits and hyphens.
func resourceName(text, fallback string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 {
		return fallback
	}
	return strings.Join(words, "-")
}
