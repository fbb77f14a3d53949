package routerspec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
)

// Summary is what a node needs to know of the config that it runs, as plain data.
type Summary struct {
	Digest string `json:"digest"`
	// StartDigest covers the resources that routerd takes up only when it starts, and
	// the files that they name. A change to it takes a restart.
	StartDigest string     `json:"start_digest"`
	Resources   []Declared `json:"resources,omitempty"`
	// Links, WantsAddress and StaticAddress are from the methods Links and Addresses.
	Links         []string `json:"links,omitempty"`
	WantsAddress  bool     `json:"wants_address,omitempty"`
	StaticAddress bool     `json:"static_address,omitempty"`
	// Uses is by kernel name.
	Uses map[string]Use `json:"uses,omitempty"`
}

// Declared is a resource of the config.
type Declared struct {
	// ID is Kind/name.
	ID string `json:"id"`
	// IfName is set for an Interface.
	IfName string `json:"ifname,omitempty"`
	// Off is set if the config turns it off.
	Off bool `json:"off,omitempty"`
}

// Use is what routerd runs on a link, and so nothing else may.
type Use struct {
	DHCPv4Client bool `json:"dhcpv4_client,omitempty"`
	DHCPv4Server bool `json:"dhcpv4_server,omitempty"`
	DHCPv6Client bool `json:"dhcpv6_client,omitempty"`
	DHCPv6Server bool `json:"dhcpv6_server,omitempty"`
	// AcceptsRA and SendsRA are about router advertisements.
	AcceptsRA bool `json:"accepts_ra,omitempty"`
	SendsRA   bool `json:"sends_ra,omitempty"`
}

// Summary takes the content of a file from the config's own secrets, else from
// elsewhere, which may be nil.
func (s *Spec) Summary(secrets []bundle.Secret, elsewhere func(path string) []byte) Summary {
	sum := Summary{Digest: s.Digest(), StartDigest: s.startDigest(secrets, elsewhere), Links: s.Links(), Uses: s.uses()}
	sum.WantsAddress, sum.StaticAddress = s.Addresses()
	for i, r := range slices.Concat(s.Resources, s.Off) {
		declared := Declared{ID: r.String(), Off: i >= len(s.Resources)}
		if r.Kind == "Interface" {
			declared.IfName = r.Text("ifname")
		}
		sum.Resources = append(sum.Resources, declared)
	}
	return sum
}

func (s *Spec) uses() map[string]Use {
	kernelName, uses := s.kernelNames(), map[string]Use{}
	for _, r := range s.Resources {
		links := []string{r.Text("interface")}
		for _, item := range r.Items("listenInterfaces") {
			links = append(links, text(item))
		}
		for _, link := range links {
			if use := uses[kernelName(link)].with(r); link != "" && use != (Use{}) {
				uses[kernelName(link)] = use
			}
		}
	}
	return uses
}

func (u Use) with(r Resource) Use {
	switch r.Kind {
	case "DHCPv4Client":
		u.DHCPv4Client = true
	case "DHCPv4Server":
		u.DHCPv4Server = true
	case "DHCPv6Address", "DHCPv6Information", "DHCPv6PrefixDelegation":
		u.DHCPv6Client, u.AcceptsRA = true, true
	case "DHCPv6Server":
		u.DHCPv6Server = true
	case "IPv6RAAddress":
		u.AcceptsRA = true
	case "IPv6RouterAdvertisement":
		u.SendsRA = true
	case "IPv6DelegatedAddress":
		u.SendsRA = u.SendsRA || r.On("sendRA") || r.On("announce")
	}
	return u
}

// startKinds take a restart. routerd reads the first three only when it starts. For the
// rest its apply call starts its controllers anew, which ends its DHCP and PPPoE clients for good.
var startKinds = []string{
	"ControlAPI", "WebConsole", "LogSink",
	"DHCPv4Client", "DHCPv4Server", "DHCPv6Client", "DHCPv6Server", "DHCPv6PrefixDelegation", "PPPoESession", "HealthCheck", "DNSResolver",
	"DSLiteTunnel", "EventGroup", "EventSubscription", "MobilityPool", "RouterdCluster", "SAMTransportProfile", "ServiceUnit",
}

func (s *Spec) startDigest(secrets []bundle.Secret, elsewhere func(string) []byte) string {
	h := sha256.New()
	for _, r := range s.Resources {
		if !slices.Contains(startKinds, r.Kind) {
			continue
		}
		writeMeaning(h, r.node)
		for _, f := range r.appendFiles(nil, r.spec) {
			name, isSecret := strings.CutPrefix(f.Path, SecretsDir)
			if i := slices.IndexFunc(secrets, func(s bundle.Secret) bool { return isSecret && s.Name == name }); i >= 0 {
				fmt.Fprintf(h, "%q", secrets[i].Data)
			} else if elsewhere != nil {
				fmt.Fprintf(h, "%q", elsewhere(f.Path))
			}
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
