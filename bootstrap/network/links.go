// Package network runs the bootstrap network through systemd-networkd, and lets go of it.
package network

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/netconfig"
)

const (
	hardwareEthernet = "1"
	pollInterval     = 100 * time.Millisecond
)

// NICs returns the Ethernet cards of the machine at root, in the order of their buses.
func NICs(root string) []netconfig.NIC {
	links, _ := filepath.Glob(filepath.Join(root, "sys/class/net/*"))
	var nics []netconfig.NIC
	bus := map[string]string{}
	for _, link := range links {
		device, err := filepath.EvalSymlinks(filepath.Join(link, "device"))
		// A card that has a master this early is the twin of a Hyper-V link.
		if err != nil || attribute(link, "type") != hardwareEthernet || exists(link, "wireless") || exists(link, "master") {
			continue
		}
		nic := netconfig.NIC{Name: filepath.Base(link), MAC: attribute(link, "address")}
		if driver, err := os.Readlink(filepath.Join(device, "driver")); err == nil {
			nic.Driver = filepath.Base(driver)
		}
		nics, bus[nic.Name] = append(nics, nic), device
	}
	slices.SortStableFunc(nics, func(a, b netconfig.NIC) int { return cmp.Compare(bus[a.Name], bus[b.Name]) })
	return nics
}

func attribute(dir, name string) string {
	value, _ := os.ReadFile(filepath.Join(dir, name)) // A link can vanish at any time.
	return strings.TrimSpace(string(value))
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// Addresses maps each address by which this machine can reach others to its link's name.
func Addresses() map[netip.Addr]string {
	found := map[netip.Addr]string{}
	links, _ := net.Interfaces() // No answer means no address.
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				found[prefix.Addr()] = link.Name
			}
		}
	}
	return found
}

// Await polls until done returns true, and reports whether it did within the limit.
func Await(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
	}
	return true
}
