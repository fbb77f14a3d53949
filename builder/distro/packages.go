package distro

import "slices"

// BasePackages returns what every root filesystem has besides the Essential set.
func (t Target) BasePackages() []string {
	return append([]string{"apt", "mawk"}, t.Extra...)
}

// SystemPackages returns what an image needs in order to boot and bootstrap,
// whatever else its spec takes away.
func (Target) SystemPackages() []string {
	return []string{"dbus", "e2fsprogs", "kmod", "login", "mount", "netbase", "passwd", "systemd-sysv", "tzdata", "udev"}
}

// RouterPackages returns the default contents of an image, but for the kernel.
func (t Target) RouterPackages() []string {
	all := []string{
		"systemd-sysv", "udev", "dbus", "login", "sudo", "procps", "kmod", "ca-certificates", "curl",
		"dnsmasq-base", "nftables", "iptables", "conntrack", "iproute2", "iputils-ping", "iputils-tracepath",
		"net-tools", "bind9-dnsutils", "tcpdump", "wireguard-tools", "chrony", "cron", "jq", "ppp", "pppoe",
		"radvd", "keepalived", "strongswan-swanctl", "charon-systemd", "openssh-server", "qemu-guest-agent",
		"systemd-resolved", "zstd", "traceroute", "iputils-arping", "rsync", "conntrackd", "libstrongswan-standard-plugins",
		"less", "nano", "ethtool",
	}
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(t.Absent, name) })
}

// InitramfsStanza describes the empty package that stands for routerd-init in
// dpkg's database. Debian's kernels depend on an initramfs tool, and routerd-init
// is this image's.
const InitramfsStanza = `Package: routerd-init
Version: 1
Architecture: all
Maintainer: routerd-iso <routerd-iso@invalid>
Provides: linux-initramfs-tool
Description: record that routerd-iso makes this image's initramfs
`
