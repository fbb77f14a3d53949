package userdata

import (
	"cmp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// config reads the top level of a merged document.
func (r *reader) config(root *yaml.Node) Config {
	var c Config
	var hostname, fqdn string
	r.routerd(root, &c)
	r.users(root, &c)
	r.passwords(root, &c)
	r.fields(field{Node: without(root, oldPointerKeys()...)}, setters{
		"hostname":            r.setText(&hostname, normaliseHostname),
		"fqdn":                func(f field) { fqdn = r.fqdn(f) },
		"manage_etc_hosts":    func(f field) { c.EtcHosts = r.hostsMode(f) },
		"ssh_authorized_keys": func(f field) { c.AuthorizedKeys = r.sshKeys(f, c.AuthorizedKeys) },
		"ssh_pwauth":          func(f field) { c.SSHPasswordAuth = r.passwordAuth(f) },
		"disable_root":        r.setBool(&c.DisableRoot),
		"timezone":            r.setText(&c.Timezone, checkTimezone),
		"write_files":         func(f field) { c.WriteFiles = r.files(f) },
		"bootcmd":             func(f field) { c.BootCmd = r.commands(f) },
		"runcmd":              func(f field) { c.RunCmd = r.commands(f) },
		"packages":            func(f field) { c.Packages = r.packages(r.list(f)) },
		"package_update":      r.setBool(&c.PackageUpdate),
		"apt_update":          r.setBool(&c.PackageUpdate),
		"package_upgrade":     r.skipUpgrade,
		"apt_upgrade":         r.skipUpgrade,
		"vendor_data":         func(f field) { r.fields(f, setters{"enabled": r.setBool(new(bool))}) },
		// These are read above, or when merging.
		"routerd": ignore, "user": ignore, "users": ignore, "password": ignore, "chpasswd": ignore,
		"merge_how": ignore, "merge_type": ignore,
	})
	c.Hostname, c.FQDN = chooseHostname(hostname, fqdn)
	return c
}

// chooseHostname applies cloud-init's precedence.
func chooseHostname(hostname, fqdn string) (string, string) {
	if hostname != "" && fqdn != "" && len(hostname) <= maxKernelHostname {
		return hostname, fqdn
	}
	short, _, dotted := strings.Cut(cmp.Or(hostname, fqdn), ".")
	if dotted {
		return short, cmp.Or(fqdn, hostname)
	}
	return short, fqdn
}

func (r *reader) fqdn(f field) string {
	return r.checked(f, func(text string) (string, error) {
		// Proxmox appends its whole list of search domains.
		if first, _, several := strings.Cut(text, " "); several && strings.Contains(first, ".") {
			r.report(f.Node, diag.Warningf(code.InvalidHostname, "fqdn holds several names; the first is used").WithHint("give one search domain"))
			text = first
		}
		return normaliseHostname(text)
	})
}

func (r *reader) hostsMode(f field) HostsMode {
	mode := HostsMode(r.text(f))
	switch on, isBool := yamldoc.Bool(string(mode)); {
	case on:
		return HostsTemplate
	case mode == HostsTemplate || mode == HostsLocalhost:
		return mode
	case !isBool && mode != "":
		r.invalid(f, "must be true, false or localhost", "write one of those")
	}
	return HostsUnmanaged
}

func (r *reader) passwordAuth(f field) *bool {
	var on bool
	if yamldoc.IsNull(f.Node) || f.Value == "unchanged" || !r.errorFree(func() { r.setBool(&on)(f) }) {
		return nil
	}
	return &on
}

func (r *reader) skipUpgrade(f field) {
	var on bool
	if r.setBool(&on)(f); on {
		r.report(f.Node, diag.Problem{Code: code.KeySkipped, Severity: diag.Info,
			Message: f.path + " is skipped: the root filesystem lives in RAM", Hint: "build a new image to upgrade"})
	}
}

func (r *reader) commands(f field) []Command {
	var commands []Command
	for _, item := range r.list(f) {
		var command Command
		ok := r.errorFree(func() {
			if item.Kind != yaml.SequenceNode {
				command.Shell = r.text(item)
				return
			}
			for _, arg := range item.Content {
				r.text(field{arg, item.path + "[]"})
				// The source text, so that "~" and "null" stay arguments.
				command.Args = append(command.Args, arg.Value)
			}
		})
		if ok && (command.Shell != "" || command.Args != nil) {
			commands = append(commands, command)
		}
	}
	return commands
}

func (r *reader) packages(items []field) []Package {
	var packages []Package
	for _, item := range items {
		var p Package
		ok := r.errorFree(func() {
			switch {
			case item.Kind == yaml.MappingNode:
				r.fields(item, setters{"apt": func(f field) { packages = append(packages, r.packages(r.list(f))...) }})
			case item.Kind == yaml.ScalarNode:
				p.Name, p.Version, _ = strings.Cut(r.checked(item, checkPackage), "=")
			case len(item.Content) == 1 || len(item.Content) == 2:
				p.Name = r.checked(field{item.Content[0], item.path}, checkPackage)
				for _, version := range item.Content[1:] {
					p.Version = r.checked(field{version, item.path}, checkPackage)
				}
			default:
				r.invalid(item, "must be a name, or a name and a version", "write [name, version]")
			}
		})
		if ok && p.Name != "" {
			packages = append(packages, p)
		}
	}
	return packages
}
