package network

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/systemd"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
)

const (
	profileDir    = "etc/systemd/network"
	dhcpProfile   = wiring.DHCPProfile
	uplinkProfile = wiring.DerivedPrefix + "uplink.network"
	// retiredDir has a copy of each profile that was removed, as it was the first time.
	retiredDir   = "run/routerd-bootstrap/network"
	resolverFile = "run/systemd/resolved.conf.d/50-routerd-bootstrap.conf"
	// networkdState has a file for each link, and appears once networkd is running.
	networkdState = "run/systemd/netif"
	busSocket     = "run/dbus/system_bus_socket"
)

// Profiles is the set of systemd-networkd profiles that the bootstrap owns.
type Profiles struct {
	root  string
	run   systemd.Runner
	limit time.Duration
	// dhcp is the image's own profile, kept for after it has been removed.
	dhcp    []byte
	current []netconfig.Profile
}

// Own takes charge of the profiles of the machine at root, as the image or an earlier
// process left them. limit bounds each wait for networkd.
func Own(root string, run systemd.Runner, limit time.Duration) *Profiles {
	p := &Profiles{root: root, run: run, limit: limit}
	var err error
	if p.dhcp, err = os.ReadFile(filepath.Join(root, retiredDir, dhcpProfile)); err != nil {
		p.dhcp, _ = os.ReadFile(filepath.Join(root, profileDir, dhcpProfile)) // An overlay may have emptied it.
	}
	for _, pattern := range []string{netconfig.ProfilePrefix + "*", dhcpProfile, wiring.DerivedPrefix + "*", releaseProfile} {
		paths, _ := filepath.Glob(filepath.Join(root, profileDir, pattern))
		for _, path := range paths {
			if content, err := os.ReadFile(path); err == nil {
				p.current = append(p.current, netconfig.Profile{Name: filepath.Base(path), Content: content})
			}
		}
	}
	return p
}

// DHCP returns the profile that runs DHCP on every link.
func (p *Profiles) DHCP() netconfig.Profile {
	return netconfig.Profile{Name: dhcpProfile, Content: p.dhcp}
}

// Uplink returns a profile that runs DHCP on one card only.
func (p *Profiles) Uplink(nic netconfig.NIC) netconfig.Profile {
	return netconfig.Profile{Name: uplinkProfile, Content: fmt.Appendf(slices.Clone(p.dhcp), "\n[Match]\nMACAddress=%s\n", nic.MAC)}
}

// Are reports whether these are the only bootstrap profiles.
func (p *Profiles) Are(wanted ...netconfig.Profile) bool {
	return len(p.current) == len(wanted) && !slices.ContainsFunc(wanted, func(w netconfig.Profile) bool { return !p.has(w) })
}

func (p *Profiles) has(profile netconfig.Profile) bool {
	return slices.ContainsFunc(p.current, func(c netconfig.Profile) bool {
		return c.Name == profile.Name && bytes.Equal(c.Content, profile.Content)
	})
}

// Set makes these the only bootstrap profiles. It returns once networkd has
// let go of every link that was under a removed one.
func (p *Profiles) Set(ctx context.Context, wanted ...netconfig.Profile) error {
	if p.Are(wanted...) {
		return nil
	}
	var errs []error
	var removed []string
	reload := quickReload
	for _, profile := range wanted {
		errs = append(errs, p.write(profile))
		if !p.has(profile) {
			reload = settlingReload
		}
	}
	for _, old := range p.current {
		if !slices.ContainsFunc(wanted, func(w netconfig.Profile) bool { return w.Name == old.Name }) {
			removed = append(removed, old.Name)
			errs = append(errs, p.retire(old), remove(filepath.Join(p.root, profileDir, old.Name)))
		}
	}
	p.current = wanted
	return errors.Join(append(errs, p.release(ctx, reload, removed))...)
}

// write leaves an unchanged file alone, because networkd restarts DHCP for a newer one.
func (p *Profiles) write(profile netconfig.Profile) error {
	path := filepath.Join(p.root, profileDir, profile.Name)
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, profile.Content) {
		return nil
	}
	return os.WriteFile(path, profile.Content, 0o644)
}

func (p *Profiles) retire(profile netconfig.Profile) error {
	dir := filepath.Join(p.root, retiredDir)
	if exists(dir, profile.Name) {
		return nil
	}
	return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, profile.Name), profile.Content, 0o644))
}

// Restore puts back the profiles that Set has removed, in this process or another.
func (p *Profiles) Restore(ctx context.Context) error {
	retired, _ := filepath.Glob(filepath.Join(p.root, retiredDir, "*"))
	if len(retired) == 0 {
		return nil
	}
	var errs []error
	for _, path := range retired {
		content, err := os.ReadFile(path)
		if name := filepath.Base(path); err == nil && !exists(p.root, profileDir+"/"+name) {
			err = p.write(netconfig.Profile{Name: name, Content: content})
		}
		errs = append(errs, err)
	}
	return errors.Join(append(errs, p.reload(ctx, settlingReload))...)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SetDNS gives the resolver name servers and search domains that belong to no link, or takes them away.
func (p *Profiles) SetDNS(ctx context.Context, servers []netip.Addr, domains []string) error {
	const none = "[Resolve]\n"
	text := none
	for _, server := range servers {
		text += "DNS=" + server.String() + "\n"
	}
	for _, domain := range domains {
		text += "Domains=" + domain + "\n"
	}
	path := filepath.Join(p.root, resolverFile)
	if old, _ := os.ReadFile(path); cmp.Or(string(old), none) == text {
		return nil
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		return err
	}
	return p.run(ctx, "systemctl", "--no-block", "try-restart", "systemd-resolved.service")
}
