package explain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// Outcome is all that a node would become. It repeats no secret, and no file or command of the user-data.
type Outcome struct {
	Status  status.Status
	desired desired
}

type desired struct {
	// Console is "autologin" or "locked".
	Console string `json:"console"`
	Users   []user `json:"users"`
	// Links are the bootstrap network.
	Links    []link   `json:"links"`
	Files    []string `json:"files"`
	Packages []string `json:"packages"`
	BootCmd  int      `json:"bootcmd"`
	RunCmd   int      `json:"runcmd"`
	Scripts  int      `json:"scripts"`
	// Resources are the config's, as Kind/name, and Secrets the names of its files.
	Resources    []string `json:"resources"`
	Secrets      []string `json:"secrets"`
	HealthChecks int      `json:"health_checks"`
	// Profiles are those of systemd-networkd that outlast the hand-over.
	Profiles []string `json:"profiles"`
}

type user struct {
	Name string `json:"name"`
	Keys int    `json:"ssh_keys"`
}

type link struct {
	Name      string   `json:"name"`
	MAC       string   `json:"mac"`
	Addresses []string `json:"addresses"`
	Routes    []string `json:"routes"`
	DNS       []string `json:"dns"`
	// After says who has the link after the hand-over.
	After string `json:"after_handover"`
}

func describe(f *decide.Facts, d decide.Desired) desired {
	config, run := d.Identity.Config, d.Record.Run
	out := desired{
		Console: "locked", BootCmd: len(config.BootCmd), RunCmd: len(config.RunCmd), Scripts: len(config.Scripts), HealthChecks: len(config.HealthChecks),
		Files:    each(config.WriteFiles, func(file userdata.File) string { return file.Path }),
		Packages: each(config.Packages, func(p userdata.Package) string { return p.Name }),
		Profiles: each(d.Profiles, func(p netconfig.Profile) string { return p.Name }),
		Links:    each(f.Wiring.AllLinks(), func(name string) link { return describeLink(f, d, name) }),
		Users:    each(config.Users, func(u userdata.User) user { return user{u.Name, len(u.AuthorizedKeys)} }),
		Secrets:  []string{}, Resources: []string{},
	}
	login := user{cmp.Or(config.DefaultUser.Name, f.Image.LoginUser, "root"), len(d.Identity.Keys) + len(config.DefaultUser.AuthorizedKeys)}
	if out.Users = slices.Insert(out.Users, 0, login); d.Autologin {
		out.Console = "autologin"
	}
	if run.Config != nil && run.Config.Bundle != nil {
		for _, resource := range run.Config.Spec.Resources {
			out.Resources = append(out.Resources, resource.ID)
		}
		for _, secret := range run.Config.Bundle.Secrets {
			out.Secrets = append(out.Secrets, secret.Name)
		}
	}
	return out
}

func describeLink(f *decide.Facts, d decide.Desired, name string) link {
	asked, stacked := f.Wiring.Link(name)
	l := link{
		Name: name, MAC: asked.MAC, Addresses: each(asked.Addresses, netipText), DNS: each(asked.DNS, netipText), After: "routerd",
		Routes: each(asked.Routes, func(r netconfig.Route) string {
			text := r.To.String()
			if r.Via.IsValid() {
				text += " via " + r.Via.String()
			}
			return strings.TrimSuffix(fmt.Sprint(text, " metric ", r.Metric), " metric 0")
		}),
	}
	if asked.DHCP4 {
		l.Addresses = append(l.Addresses, "dhcp4")
	}
	if asked.DHCP6 {
		l.Addresses = append(l.Addresses, "dhcp6")
	}
	switch run := d.Record.Run; {
	case !run.Routerd, run.Config.Generated && stacked, slices.Contains(d.KeptLinks(f), name):
		l.After = "bootstrap"
	case run.Config.Generated:
		l.After = "routerd for IPv4, bootstrap for IPv6"
	}
	return l
}

func netipText[T fmt.Stringer](value T) string { return value.String() }

// each never returns nil, so that no list is null in JSON.
func each[From, To any](items []From, convert func(From) To) []To {
	out := []To{}
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}

// JSON returns the status document, with the rest under "desired".
func (o Outcome) JSON() []byte {
	rest, _ := json.MarshalIndent(o.desired, "  ", "  ") // No field has a type that can fail to encode.
	return fmt.Appendf(bytes.TrimSuffix(o.Status.JSON(), []byte("\n}\n")), ",\n  \"desired\": %s\n}\n", rest)
}

// Text returns the outcome for a person to read, with the problems last.
func (o Outcome) Text() string {
	head, d := o.Status, o.desired
	head.Problems = nil
	var b strings.Builder
	row := func(name string, values ...string) {
		if value := strings.Join(values, ", "); value != "" {
			fmt.Fprintf(&b, "%-11s %s\n", name+":", status.Printable(value))
		}
	}
	row("resources", d.Resources...)
	row("secrets", d.Secrets...)
	row("console", d.Console)
	for _, u := range d.Users {
		row("user", fmt.Sprintf("%s, SSH keys: %d", u.Name, u.Keys))
	}
	for _, l := range d.Links {
		row("link", strings.TrimSpace(l.Name+" "+l.MAC)+": "+strings.Join(slices.Concat(l.Addresses, l.Routes, each(l.DNS, func(s string) string { return "dns " + s })), ", ")+"; then "+l.After)
	}
	row("stays", cmp.Or(strings.Join(d.Profiles, ", "), "no bootstrap profile"))
	row("files", d.Files...)
	row("packages", d.Packages...)
	if d.BootCmd+d.RunCmd+d.Scripts+d.HealthChecks > 0 {
		row("commands", fmt.Sprintf("bootcmd: %d, runcmd: %d, scripts: %d, health checks: %d", d.BootCmd, d.RunCmd, d.Scripts, d.HealthChecks))
	}
	for _, p := range o.Status.Problems {
		row(string(p.Severity), p.Error())
	}
	return head.Text() + b.String()
}
