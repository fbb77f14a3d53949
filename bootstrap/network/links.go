// Package network runs the bootstrap network through systemd-networkd, and lets go of it.
package network

import (
	"bytes"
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
// It leaves out a card whose name udev may yet change.
func NICs(root string) []netconfig.NIC {
	links, _ := filepath.Glob(filepath.Join(root, "sys/class/net/*"))
	var nics []netconfig.NIC
	bus := map[string]string{}
	for _, link := range links {
		device, isCard := deviceOf(link)
		if !isCard || !named(root, link) {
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

// Naming reports whether NICs leaves out a card that udev has not finished with.
func Naming(root string) bool {
	links, _ := filepath.Glob(filepath.Join(root, "sys/class/net/*"))
	return slices.ContainsFunc(links, func(link string) bool {
		_, isCard := deviceOf(link)
		return isCard && !named(root, link)
	})
}

func deviceOf(link string) (device string, isCard bool) {
	device, err := filepath.EvalSymlinks(filepath.Join(link, "device"))
	// A card that has a master from the start is the twin of a Hyper-V link.
	return device, err == nil && attribute(link, "type") == hardwareEthernet && !exists(link, "wireless") && !exists(link, "master")
}

// named reports whether udev has finished with a link. That its queue is empty does
// not say so: on a loaded machine it is empty between one card and the next.
func named(root, link string) bool {
	index := attribute(link, "ifindex")
	record, err := os.ReadFile(filepath.Join(root, "run/udev/data/n"+index))
	return index == "" || err == nil && !bytes.Contains(record, []byte("ID_RENAMING=1")) && !bytes.Contains(record, []byte("ID_PROCESSING=1"))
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
