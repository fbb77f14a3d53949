package imagecheck

import (
	"cmp"
	"path"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/routerspec"
)

// need is a package that routerd asks dpkg for by name, and runs apt-get without;
// or, if program is set, a program that it runs, and the package that brings it, if known.
type need struct{ pkg, program string }

// kindsByPackage follows routerd's pkg/hostdeps. It leaves out kmod, which every image has.
var kindsByPackage = []struct{ packages, kinds []string }{
	{[]string{"iproute2"}, []string{
		"Interface", "Bridge", "VRF", "VXLANSegment", "VXLANTunnel", "TunnelInterface", "DSLiteTunnel", "EgressRoutePolicy",
		"IPv4StaticAddress", "IPv6DelegatedAddress", "VirtualAddress", "IPv4Route", "IPv4StaticRoute", "IPv6StaticRoute", "ClusterNetworkRoute",
		"DHCPv4Client", "DHCPv6Address", "DHCPv6Information", "DHCPv6PrefixDelegation",
	}},
	{[]string{"nftables"}, []string{
		"NAT44Rule", "NAT44FlowDNATPinhole", "PortForward", "IngressService", "LocalServiceRedirect", "ClientPolicy", "IPAddressSet",
		"FirewallZone", "FirewallPolicy", "FirewallRule", "FirewallFlowPinhole", "FirewallEventLog",
		"DSLiteTunnel", "EgressRoutePolicy", "PPPoESession", "WireGuardInterface", "WireGuardPeer",
	}},
	{[]string{"dnsmasq-base"}, []string{
		"DHCPv4Server", "DHCPv4Reservation", "DHCPv4Relay", "DHCPv6Server", "IPv6RouterAdvertisement", "DNSResolver", "DNSForwarder", "DNSUpstream", "DNSZone",
	}},
	{[]string{"conntrack"}, []string{"NAT44Rule", "NAT44FlowDNATPinhole", "TrafficFlowLog"}},
	{[]string{"libndpi-bin", "libnetfilter-log1"}, []string{"TrafficFlowLog"}},
	{[]string{"chrony"}, []string{"NTPClient", "NTPServer"}},
	{[]string{"dnsutils", "iputils-ping", "traceroute"}, []string{"HealthCheck"}},
	{[]string{"ppp"}, []string{"PPPoESession"}},
	{[]string{"wireguard-tools"}, []string{"WireGuardInterface", "WireGuardPeer"}},
	{[]string{"strongswan-swanctl"}, []string{"IPsecConnection"}},
	{[]string{"tailscale", "tailscale-archive-keyring"}, []string{"TailscaleNode"}},
}

// packagesOf holds for a resource that is turned off too: routerd does not look.
func packagesOf(r routerspec.Resource, distro string) (needs []need) {
	var names []string
	for _, row := range kindsByPackage {
		if slices.Contains(row.kinds, r.Kind) {
			names = append(names, row.packages...)
		}
	}
	switch {
	case r.Kind == "VirtualAddress" && r.Text("mode") == "vrrp":
		names = append(names, "keepalived")
	case r.Kind == "VirtualAddress" && r.Text("family") == "ipv4" && r.On("gratuitousARP"):
		names = append(names, "iputils-arping")
	case r.Kind == "Package":
		names = declaredPackages(r, distro)
	}
	for _, name := range names {
		needs = append(needs, need{pkg: name})
	}
	return needs
}

func declaredPackages(r routerspec.Resource, distro string) (names []string) {
	for i := range r.Items("packages") {
		if r.Text("packages", i, "os") == distro {
			for _, name := range r.Items("packages", i, "names") {
				names = append(names, yamldoc.Scalar(name))
			}
			break
		}
	}
	return names
}

// programsOf returns what routerd runs for a resource without asking dpkg first.
func programsOf(r routerspec.Resource) []need {
	ssh, vtysh := need{"openssh-client", "ssh"}, need{"frr", "vtysh"}
	switch r.Kind {
	case "BFD":
		return []need{vtysh}
	case "SAMTransportProfile":
		if r.On("bgp", "bfd", "enabled") {
			return []need{vtysh}
		}
	case "IPsecConnection":
		return []need{{"charon-systemd", "charon-systemd"}}
	case "DHCPv4ServerLeaseSync", "DHCPv6ServerLeaseSync", "DHCPv6PrefixDelegationLeaseSync":
		return []need{chosen(r.Text("command"), "rsync"), ssh}
	case "NAT44SessionSync":
		if r.Text("mode") == "conntrackd" {
			return []need{{"conntrackd", "/usr/sbin/conntrackd"}}
		}
		return []need{chosen(r.Text("conntrackCommand"), "conntrack"), ssh}
	case "Plugin":
		return pluginPrograms(r)
	}
	return nil
}

// chosen is a program that a setting may replace. The usual one has its package's name.
func chosen(setting, usual string) need {
	if setting == "" || path.Base(setting) == usual {
		return need{usual, cmp.Or(setting, usual)}
	}
	return need{program: setting}
}

// pluginPrograms knows what the plugins in routerd's archive run in their turn.
func pluginPrograms(r routerspec.Resource) []need {
	needs := []need{{program: r.Text("executable")}}
	switch path.Base(r.Text("executable")) {
	case "aws-provider-executor":
		return append(needs, need{"awscli", "aws"})
	case "azure-provider-executor":
		return append(needs, need{"azure-cli", "az"})
	case "oci-provider-executor":
		return append(needs, need{program: cmp.Or(r.Text("env", "OCI_CLI_PATH"), "oci")})
	case "provider-private-ip-inventory":
		return append(needs, need{"python3", "python3"})
	}
	return needs
}

// usesTimesyncd reports whether routerd restarts systemd-timesyncd.service for a resource.
func usesTimesyncd(r routerspec.Resource) bool {
	return r.Kind == "NTPClient" && r.On("managed") && cmp.Or(r.Text("provider"), "systemd-timesyncd") == "systemd-timesyncd"
}
