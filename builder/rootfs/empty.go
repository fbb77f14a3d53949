package rootfs

import (
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/deb"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/lock"
)

// dnsutilsStanza gives dig's package its old name, which newer suites have dropped.
// routerd asks dpkg for that very name, and runs apt if it is unknown. The version
// is the first that bind9-dnsutils does not conflict with.
const dnsutilsStanza = `Package: dnsutils
Version: 1:9.13.6
Architecture: all
Maintainer: routerd-iso <routerd-iso@invalid>
Depends: bind9-dnsutils
Description: the name by which routerd asks for bind9-dnsutils
`

// emptyPackages returns the records that dpkg's database needs besides the lock's.
func emptyPackages(l *lock.Lock) []deb.Stanza {
	has := func(name string) bool {
		return slices.ContainsFunc(l.Packages, func(p lock.Package) bool { return p.Name == name })
	}
	var stanzas []deb.Stanza
	if l.Kernel != "" {
		stanzas = append(stanzas, distro.InitramfsStanza)
	}
	if has("bind9-dnsutils") && !has("dnsutils") {
		stanzas = append(stanzas, dnsutilsStanza)
	}
	return stanzas
}
