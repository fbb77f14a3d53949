package routerspec

import (
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Kept says which links keep their bootstrap profile after the hand-over.
type Kept struct {
	// Links are kernel names: routerd.keep_links, and the uplink if it is kept and known.
	Links []string
	// SomeUplink is keep_uplink_dhcp where it is not known which link reaches config_url.
	SomeUplink bool
}

// Dark returns the kernel names of the links that the config declares and leaves
// to the operating system, which gives them no address after the hand-over.
func (s *Spec) Dark() (names []string) {
	for _, r := range s.dark() {
		names = append(names, r.Text("ifname"))
	}
	return names
}

func (s *Spec) dark() []Resource {
	configured := s.Configured()
	return slices.DeleteFunc(s.machineLinks(), func(r Resource) bool {
		return configured[r.Text("ifname")] || r.On("managed") && r.Text("owner") != "external"
	})
}

// DarkLinks warns of each dark link that is not kept. An unknown uplink is taken
// to be the dark link if there is only one.
func (s *Spec) DarkLinks(kept Kept) (problems diag.List) {
	dark := slices.DeleteFunc(s.dark(), func(r Resource) bool { return slices.Contains(kept.Links, r.Text("ifname")) })
	if kept.SomeUplink && len(dark) == 1 {
		return nil
	}
	for _, r := range dark {
		link := r.Text("ifname")
		p := diag.Warningf(code.LinkUnaddressed, "%s leaves %s to the operating system, so it has no address once routerd starts", r, link)
		problems = append(problems, r.At(p.WithHint("give it an IPv4StaticAddress or a DHCPv4Client, or add %s to keep_links", link)))
	}
	return problems
}
