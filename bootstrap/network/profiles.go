package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/systemd"
)

const (
	profileDir    = "etc/systemd/network"
	dhcpProfile   = "80-dhcp.network"
	uplinkProfile = "80-routerd-uplink.network"
	// retiredDir has a copy of each profile that was removed.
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

// Own takes charge of the profiles of the machine at root. limit bounds each wait for networkd.
func Own(root string, run systemd.Runner, limit time.Duration) *Profiles {
	p := &Profiles{root: root, run: run, limit: limit}
	p.dhcp, _ = os.ReadFile(filepath.Join(root, profileDir, dhcpProfile)) // An overlay may have emptied it.
	p.current = []netconfig.Profile{p.DHCP()}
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
	return slices.EqualFunc(p.current, wanted, func(a, b netconfig.Profile) bool { return a.Name == b.Name && bytes.Equal(a.Content, b.Content) })
}

// Set makes these the only bootstrap profiles. It returns once networkd has
// let go of every link that was under a removed one.
func (p *Profiles) Set(ctx context.Context, wanted ...netconfig.Profile) error {
	if p.Are(wanted...) {
		return nil
	}
	var errs []error
	var removed []string
	for _, profile := range wanted {
		errs = append(errs, p.write(profile))
	}
	for _, old := range p.current {
		if !slices.ContainsFunc(wanted, func(w netconfig.Profile) bool { return w.Name == old.Name }) {
			removed = append(removed, old.Name)
			errs = append(errs, p.retire(old), remove(filepath.Join(p.root, profileDir, old.Name)))
		}
	}
	p.current = wanted
	if err := errors.Join(append(errs, p.reload(ctx))...); err != nil {
		return err
	}
	if !Await(ctx, p.limit, func() bool { return !p.inUse(removed) }) {
		return errors.New("systemd-networkd has not let go of its links")
	}
	return nil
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
	return errors.Join(append(errs, p.reload(ctx))...)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Profiles) reload(ctx context.Context) error {
	// The bootstrap starts before networkd does, and before the bus that networkctl needs.
	running := Await(ctx, p.limit, func() bool { return exists(p.root, networkdState+"/state") && exists(p.root, busSocket) })
	if running && p.run(ctx, "networkctl", "reload") == nil {
		return nil
	}
	return p.run(ctx, "systemctl", "restart", "systemd-networkd.service")
}

// inUse reports whether networkd still manages a link by one of the profiles.
func (p *Profiles) inUse(names []string) bool {
	links, _ := filepath.Glob(filepath.Join(p.root, networkdState, "links/*"))
	return slices.ContainsFunc(links, func(link string) bool {
		state := strings.Fields(attribute(link, ""))
		return !slices.Contains(state, "ADMIN_STATE=unmanaged") && slices.ContainsFunc(names, func(name string) bool {
			return slices.Contains(state, "NETWORK_FILE=/"+profileDir+"/"+name)
		})
	})
}

// SetDNS gives the resolver name servers and search domains that belong to no link, or takes them away.
func (p *Profiles) SetDNS(ctx context.Context, servers []netip.Addr, domains []string) error {
	if len(servers)+len(domains) == 0 && !exists(p.root, resolverFile) {
		return nil
	}
	text := "[Resolve]\n"
	for _, server := range servers {
		text += "DNS=" + server.String() + "\n"
	}
	for _, domain := range domains {
		text += "Domains=" + domain + "\n"
	}
	path := filepath.Join(p.root, resolverFile)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		return err
	}
	return p.run(ctx, "systemctl", "--no-block", "try-restart", "systemd-resolved.service")
}
