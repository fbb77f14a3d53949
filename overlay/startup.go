package overlay

import _ "embed"

var (
	//go:embed coldplug.conf
	coldplug []byte
	//go:embed can-wait.conf
	canWait []byte
)

// hurry keeps what the router does not wait for out of the way of what it does.
func (a *assembler) hurry() {
	// A user's rule may be for any device.
	if !a.userHas("etc/udev/rules.d") && !a.userHas("usr/lib/udev/rules.d") {
		a.dropIn("systemd-udev-trigger.service", coldplug)
	}
	for _, name := range []string{"chrony", "cron", "live-watchdog", "qemu-guest-agent", "systemd-logind"} {
		a.dropIn(name+".service", canWait)
	}
}

func (a *assembler) dropIn(unit string, settings []byte) {
	a.file(unitDir+unit+".d/50-routerd-live.conf", settings)
}
