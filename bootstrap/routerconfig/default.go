package routerconfig

import (
	"bytes"
	"cmp"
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
	DHCP bool
	// NoDHCP is for a link that is to have no lease, even without such an address.
	NoDHCP bool
	// DHCPMetric, NoDHCPRoutes and NoDHCPDNS adjust what a lease brings.
	DHCPMetric              int
	NoDHCPRoutes, NoDHCPDNS bool
	Addresses               []netip.Prefix
	Gateways                []netip.Addr
	// Routes are those besides the default routes through Gateways.
	Routes []Route
}

// Route is a static route. Via is the zero value for one without a gateway.
type Route struct {
	To     netip.Prefix
	Via    netip.Addr
	Metric int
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
	Gateway     string `yaml:"gateway,omitempty"`
	Device      string `yaml:"device,omitempty"`
	Metric      int    `yaml:"metric,omitempty"`
	RouteMetric int    `yaml:"routeMetric,omitempty"`
	UseRoutes   *bool  `yaml:"useRoutes,omitempty"`
	UseDNS      *bool  `yaml:"useDNS,omitempty"`
}

// Default returns a config that only keeps the node reachable: each link has
// its static IPv4 addresses and routes, and a DHCP client if it asks for one or has no such address.
// IPv6 is left out, because routerd has no resource for a static address, route or DHCPv6 lease.
func Default(hostname string, links []Link) []byte {
	router := resource[routerSpec]{APIVersion: apiGroup + "v1alpha1", Kind: "Router"}
	router.Metadata.Name = resourceName(hostname, "routerd-live")
	var taken []string
	used := metrics{}
	for _, link := range links {
		name := resourceName(link.Name, "link")
		for slices.Contains(taken, name) {
			name += "x"
		}
		taken = append(taken, name)
		router.Spec.Resources = append(router.Spec.Resources, link.resources(name, used)...)
	}
	out := bytes.NewBufferString("# Written by routerd-bootstrap. It only keeps this node reachable.\n")
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	_ = enc.Encode(router) // plain values always encode
	_ = enc.Close()
	return out.Bytes()
}

func (l Link) resources(name string, used metrics) []resource[netSpec] {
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
	if l.DHCP || !static && !l.NoDHCP {
		metric := used.take(Route{To: everywhere, Metric: cmp.Or(l.DHCPMetric, leaseMetric)})
		add("DHCPv4Client", name+"-dhcpv4", netSpec{Interface: name, RouteMetric: metric, UseRoutes: offIf(l.NoDHCPRoutes), UseDNS: offIf(l.NoDHCPDNS)})
	}
	// On Linux routerd applies IPv4Route, and only checks IPv4StaticRoute.
	for i, route := range l.routes() {
		spec := netSpec{Destination: route.To.String(), Device: l.Name, Metric: used.take(route)}
		if route.Via.IsValid() {
			spec.Gateway = route.Via.String()
		}
		add("IPv4Route", fmt.Sprintf("%s-route%d", name, i+1), spec)
	}
	return resources
}

func offIf(off bool) *bool {
	if off {
		return new(false)
	}
	return nil
}

// routes returns the IPv4 routes. A gateway outside the link's static subnets first gets a route of its own.
func (l Link) routes() (routes []Route) {
	var asked []Route
	for _, gateway := range l.Gateways {
		asked = append(asked, Route{To: netip.PrefixFrom(gateway, 0), Via: gateway})
	}
	for _, route := range append(asked, l.Routes...) {
		if !route.To.Addr().Is4() || route.Via.Is6() {
			continue
		}
		near := slices.ContainsFunc(l.Addresses, func(a netip.Prefix) bool { return a.Contains(route.Via) })
		if toGateway := (Route{To: netip.PrefixFrom(route.Via, 32)}); route.Via.IsValid() && !near && !slices.Contains(routes, toGateway) {
			routes = append(routes, toGateway)
		}
		route.To = route.To.Masked()
		routes = append(routes, route)
	}
	return routes
}

// leaseMetric is the one that systemd-networkd gives a lease's routes.
const leaseMetric = 1024

var everywhere = netip.PrefixFrom(netip.IPv4Unspecified(), 0)

// metrics keeps routes to one place apart: routerd would replace one by the next.
type metrics map[Route]bool

// take returns the route's own metric, or the next that is free.
func (used metrics) take(route Route) int {
	route.Via = netip.Addr{}
	for used[route] {
		route.Metric++
	}
	used[route] = true
	return route.Metric
}

// resourceName reduces text to lower-case letters, digits and hyphens.
func resourceName(text, fallback string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 {
		return fallback
	}
	return strings.Join(words, "-")
}
