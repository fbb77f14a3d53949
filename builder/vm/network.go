package vm

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	maxNICs = 16
	// GuestAddress is what DHCP gives the first card. Card n is on a network of
	// its own, 10.0.(2+n).0/24, and gets that network's address 15.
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

func networkArgs(o Options, serverPort int) []string {
	var args []string
	for i, nic := range o.NICs {
		backend := fmt.Sprintf("user,id=net%d,net=10.0.%d.0/24,ipv6=off", i, 2+i)
		if i > 0 || !o.Internet {
			backend += ",restrict=on"
		}
		if i == 0 {
			backend += ",guestfwd=tcp:" + serverAddress + ":80-cmd:" + escape(relayCommand(serverPort))
			for _, f := range o.Forwards {
				backend += fmt.Sprintf(",hostfwd=tcp:127.0.0.1:%d-%s:%d", f.HostPort, cmp.Or(f.GuestAddress, GuestAddress), f.GuestPort)
			}
		}
		mac := net.HardwareAddr{0x52, 0x54, 0, 0x12, 0x34, 0x56 + byte(i)}
		if given, err := net.ParseMAC(nic.MAC); err == nil {
			mac = given
		}
		args = append(args, "-netdev", backend, "-device",
			fmt.Sprintf("%s,netdev=net%d,mac=%s,romfile=", escape(cmp.Or(nic.Model, "virtio-net-pci")), i, mac))
		if nic.Silent {
			// The filter holds packets back for as long as QEMU can: 71 minutes.
			args = append(args, "-object", fmt.Sprintf("filter-buffer,id=silence%d,netdev=net%[1]d,interval=4294967295", i))
		}
	}
	return args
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
