package network

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
)

// releaseProfile sorts last, so it takes only the links that no other profile wants.
const releaseProfile = "99-routerd-release.network"

// The two ways to have networkd read its profiles again.
var (
	// settlingReload returns once the links have their new profiles, but waits until dbus has started.
	settlingReload = []string{"networkctl", "reload"}
	// quickReload is a signal, from systemd 255 on. It serves where profiles are only taken away, which release sees through.
	quickReload = []string{"systemctl", "reload", "systemd-networkd.service"}
)

// release has networkd take up the profiles as they now are, and let go of the links
// that were under the removed ones. systemd 249 leaves the DHCP client and the addresses
// on a link that loses its profile, but every version clears a link that gets another.
// So each of these links passes through a profile that asks for nothing.
func (p *Profiles) release(ctx context.Context, reload, removed []string) error {
	var names []string
	for _, link := range p.linksUnder(removed...) {
		// That profile would take a member out of its bond or bridge.
		if link.name != "" && !exists(p.root, "sys/class/net/"+link.name+"/master") {
			names = append(names, link.name)
		}
	}
	var err error
	if len(names) > 0 {
		blank := "[Match]\nName=" + strings.Join(names, " ") + "\n\n[Network]\nIPv6AcceptRA=no\nLLMNR=no\n"
		err = errors.Join(p.write(netconfig.Profile{Name: releaseProfile, Content: []byte(blank)}), p.reloadUntil(ctx, reload, func() bool {
			return len(p.linksUnder(removed...)) == 0 && !slices.ContainsFunc(p.linksUnder(releaseProfile), managedLink.starting)
		}), remove(filepath.Join(p.root, profileDir, releaseProfile)))
	}
	return errors.Join(err, p.reloadUntil(ctx, reload, func() bool { return len(p.linksUnder(append(removed, releaseProfile)...)) == 0 }))
}

func (p *Profiles) reloadUntil(ctx context.Context, reload []string, done func() bool) error {
	if err := p.reload(ctx, reload); err != nil {
		return err
	}
	if !Await(ctx, p.limit, done) {
		return errors.New("systemd-networkd has not let go of its links")
	}
	return nil
}

func (p *Profiles) reload(ctx context.Context, command []string) error {
	// The bootstrap starts before networkd does, and before the bus that networkctl needs.
	running := Await(ctx, p.limit, func() bool { return exists(p.root, networkdState+"/state") && exists(p.root, busSocket) })
	if running && p.run(ctx, command[0], command[1:]...) == nil {
		return nil
	}
	return p.run(ctx, "systemctl", "restart", "systemd-networkd.service")
}

// managedLink is a link's name, and the words of networkd's file about it.
type managedLink struct {
	name  string
	state []string
}

func (l managedLink) starting() bool {
	return slices.Contains(l.state, "ADMIN_STATE=pending") || slices.Contains(l.state, "ADMIN_STATE=initialized")
}

// linksUnder returns the links that networkd manages by one of the profiles.
func (p *Profiles) linksUnder(profiles ...string) (found []managedLink) {
	links, _ := filepath.Glob(filepath.Join(p.root, "sys/class/net/*"))
	for _, link := range links {
		state := strings.Fields(attribute(filepath.Join(p.root, networkdState, "links"), attribute(link, "ifindex")))
		under := func(name string) bool { return slices.Contains(state, "NETWORK_FILE=/"+profileDir+"/"+name) }
		if !slices.Contains(state, "ADMIN_STATE=unmanaged") && slices.ContainsFunc(profiles, under) {
			found = append(found, managedLink{filepath.Base(link), state})
		}
	}
	return found
}
