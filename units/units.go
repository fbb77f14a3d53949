// Package units holds the systemd units and the bootstrap DHCP profile of an image.
package units

import "embed"

// FS holds system/, for /etc/systemd/system, and network/, for /etc/systemd/network.
//
//go:embed system network
var FS embed.FS
