package routerspec

import (
	"cmp"
	"slices"
)

const loopback = "lo"

// Links returns the kernel names of the links that the config declares and that
// the machine must already have, in the config's order.
func (s *Spec) Links() (names []string) {
	for _, r := range s.machineLinks() {
		if !r.conditional() {
			names = append(names, r.Text("ifname"))
		}
	}
	return names
}

// machineLinks returns one Interface for each link that routerd does not create.
func (s *Spec) machineLinks() (links []Resource) {
	skip := map[string]bool{"": true, loopback: true}
	for _, r := range slices.Concat(s.Resources, s.Off) {
		for _, name := range r.creates() {
			skip[name] = true
		}
	}
	for _, r := range s.Resources {
		if name := r.Text("ifname"); r.Kind == "Interface" && !skip[name] {
			links, skip[name] = append(links, r), true
		}
	}
	return links
}

// creates returns the kernel names of the links that routerd makes for a resource.
func (r Resource) creates() (names []string) {
	switch r.Kind {
	case "Bridge", "VRF", "VXLANSegment", "VXLANTunnel", "WireGuardInterface", "TunnelInterface":
		return []string{cmp.Or(r.Text("ifname"), r.Name)}
	case "PPPoESession":
		return []string{cmp.Or(r.Text("ifname"), "ppp-"+r.Name)}
	case "DSLiteTunnel":
		return []string{cmp.Or(r.Text("tunnelName"), r.Name)}
	case "TailscaleNode":
		return []string{"tailscale0"}
	case "VirtualAddress":
		for _, vmac := range slices.Concat(r.Items("vrrp", "failoverVMAC"), r.Items("vrrp", "additionalFailoverVMACs")) {
			names = append(names, text(vmac, "interface"))
		}
	}
	return names
}

// kernelNames returns a function that resolves a reference to a link, which is an
// Interface's name or already the kernel's.
func (s *Spec) kernelNames() func(string) string {
	names := map[string]string{}
	for _, r := range s.Resources {
		if r.Kind == "Interface" {
			names[r.Name] = r.Text("ifname")
		}
	}
	return func(ref string) string { return cmp.Or(names[ref], ref) }
}

// address says whether a resource puts an address on its link, and whether that
// needs nothing from outside. An address of VRRP is neither: only the master has
// it, and the election needs the link to have one of its own.
func (r Resource) address() (gives, static bool) {
	switch r.Kind {
	case "IPv4StaticAddress":
		return true, true
	case "VirtualAddress":
		gives = r.Text("mode") != "vrrp"
		return gives, gives && len(r.Items("addressFrom")) == 0
	case "DHCPv4Client", "DHCPv6Address", "IPv6RAAddress", "IPv6DelegatedAddress", "PPPoESession":
		return true, false
	}
	return false, false
}

// Addresses reports whether the config asks for an address on some link, and
// whether one of those is static. Loopback and resources with `when` do not count.
func (s *Spec) Addresses() (wanted, static bool) {
	kernelName := s.kernelNames()
	for _, r := range s.Resources {
		if !r.conditional() && kernelName(r.Text("interface")) != loopback {
			gives, fixed := r.address()
			wanted, static = wanted || gives, static || fixed
		}
	}
	return wanted, static
}

// Configured returns the kernel names of the links that routerd gives an address,
// or uses in a way that needs none, whether or not an Interface declares them.
func (s *Spec) Configured() map[string]bool {
	kernelName, links := s.kernelNames(), map[string]bool{}
	for _, r := range s.Resources {
		if gives, _ := r.address(); gives || (Use{}).with(r).AcceptsRA {
			links[kernelName(r.Text("interface"))] = true
		}
		if r.Kind == "Bridge" {
			for _, member := range r.Items("members") {
				links[kernelName(text(member))] = true
			}
		}
		if r.Kind == "VirtualAddress" {
			for _, vmac := range r.Items("vrrp", "failoverVMAC") {
				links[kernelName(text(vmac, "parentInterface"))] = true
			}
		}
	}
	return links
}
