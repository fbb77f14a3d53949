package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	maxNICs = 16
	// GuestAddress is what DHCP gives the first card. Card n is on a network of
	// its own, 10.0.(2+n).0/24, and gets that network's address 15. Here, and
	// wherever the first card is named, cards with Cable or IPv6Only do not count.
	GuestAddress = "10.0.2.15"
)

// NIC is a network card.
type NIC struct {
	// MAC defaults to 52:54:00:12:34:56 for the first card, :57 for the next.
	MAC string
	// Model is QEMU's device name. It defaults to virtio-net-pci.
	Model string
	// Silent gives the card a carrier, but nothing on its network answers,
	// DHCP included, until Machine.Unsilence.
	Silent bool
	// Cable puts the card on a network that it shares with other cards. It needs a MAC.
	Cable *Cable
	// IPv6Only gives card n a closed network where a router, fd00:(2+n)::2,
	// advertises its /64, and nothing answers IPv4.
	IPv6Only bool
	// Slot is the card's PCI slot, up to 31. On the pc machine, Linux calls the
	// card in slot 18 ens18. The default is the first free one.
	Slot int
}

// Forward shows one of the guest's TCP ports on the host's loopback.
type Forward struct {
	// HostPort 0 takes a free port, which Machine.Forwarded tells.
	HostPort  int
	GuestPort int
	// GuestAddress is for a guest with a static address in 10.0.2.0/24.
	GuestAddress string
}

func (n NIC) check() error {
	if mac, err := net.ParseMAC(n.MAC); n.MAC != "" && (err != nil || len(mac) != 6) {
		return fmt.Errorf("cannot use the MAC address %q: write it as 52:54:00:12:34:56", n.MAC)
	}
	switch {
	case n.Cable != nil && n.MAC == "":
		return errors.New("cannot put a card on a cable without a MAC address: every machine has the same default")
	case n.Cable != nil && n.IPv6Only:
		return errors.New("cannot make a cable IPv6-only: it carries whatever its cards send")
	}
	return nil
}

func (f Forward) check() error {
	if f.GuestPort < 1 || f.GuestPort > 65535 || f.HostPort < 0 || f.HostPort > 65535 {
		return fmt.Errorf("cannot forward port %d to port %d: ports run from 1 to 65535", f.HostPort, f.GuestPort)
	}
	if addr, err := netip.ParseAddr(f.GuestAddress); f.GuestAddress != "" && (err != nil || !addr.Is4()) {
		return fmt.Errorf("cannot forward to %q: it is not an IPv4 address", f.GuestAddress)
	}
	return nil
}

func (c *command) addNetwork(o Options, serverPort int) error {
	networks := 0
	for i, nic := range o.NICs {
		var backend string
		switch {
		case nic.Cable != nil:
			fd, conn, err := c.socket()
			if err != nil {
				return err
			}
			nic.Cable.plug(conn)
			backend = fmt.Sprintf("socket,fd=%d", fd)
		case nic.IPv6Only:
			backend = fmt.Sprintf("user,restrict=on,ipv4=off,ipv6=on,ipv6-net=fd00:%d::/64", 2+i)
		default:
			backend = ownNetwork(o, networks, serverPort)
			networks++
		}
		c.add("-netdev", backend+",id="+netdev(i), "-device", nic.device(i))
		if nic.Silent {
			// The filter holds packets back for as long as QEMU can: 71 minutes.
			c.add("-object", fmt.Sprintf("filter-buffer,id=silence%d,netdev=%s,interval=4294967295", i, netdev(i)))
		}
	}
	return nil
}

func netdev(nic int) string { return "net" + strconv.Itoa(nic) }

// ownNetwork describes the machine's nth IPv4 network, which QEMU emulates.
func ownNetwork(o Options, n, serverPort int) string {
	backend := fmt.Sprintf("user,net=10.0.%d.0/24,ipv6=off", 2+n)
	if n > 0 || !o.Internet {
		backend += ",restrict=on"
	}
	if n == 0 {
		backend += ",guestfwd=tcp:" + serverAddress + ":80-cmd:" + escape(relayCommand(serverPort))
		if o.BootFile != "" {
			backend += ",bootfile=" + escape(o.BootFile)
		}
		for _, f := range o.Forwards {
			backend += fmt.Sprintf(",hostfwd=tcp:127.0.0.1:%d-%s:%d", f.HostPort, cmp.Or(f.GuestAddress, GuestAddress), f.GuestPort)
		}
	}
	return backend
}

func (n NIC) device(i int) string {
	mac := net.HardwareAddr{0x52, 0x54, 0, 0x12, 0x34, 0x56 + byte(i)}
	if given, err := net.ParseMAC(n.MAC); err == nil {
		mac = given
	}
	device := fmt.Sprintf("%s,netdev=%s,mac=%s,romfile=", escape(cmp.Or(n.Model, "virtio-net-pci")), netdev(i), mac)
	if n.Slot != 0 {
		device += fmt.Sprintf(",addr=%#x", n.Slot)
	}
	return device
}

// SetCarrier pulls a card's cable, or plugs it in again. Cards count from 0.
func (m *Machine) SetCarrier(ctx context.Context, nic int, up bool) error {
	return m.monitor.call(ctx, "set_link", struct {
		Name string `json:"name"`
		Up   bool   `json:"up"`
	}{netdev(nic), up}, nil)
}

// Unsilence brings the network of a Silent card to life. Cards count from 0.
func (m *Machine) Unsilence(ctx context.Context, nic int) error {
	return m.monitor.call(ctx, "object-del", map[string]string{"id": fmt.Sprintf("silence%d", nic)}, nil)
}

// Forwarded returns the loopback address that leads to a port of the guest.
func (m *Machine) Forwarded(ctx context.Context, guestPort int) (string, error) {
	// Only the monitor for humans tells which free port QEMU took.
	var table string
	if err := m.monitor.call(ctx, "human-monitor-command", map[string]string{"command-line": "info usernet"}, &table); err != nil {
		return "", err
	}
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		if len(f) > 5 && f[0] == "TCP[HOST_FORWARD]" && f[5] == strconv.Itoa(guestPort) {
			return net.JoinHostPort(f[2], f[3]), nil
		}
	}
	return "", fmt.Errorf("cannot reach the guest's port %d: it is not forwarded", guestPort)
}
