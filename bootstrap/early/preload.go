//go:build linux

package early

import (
	"os"

	"golang.org/x/sys/unix"
)

// PreloadName is the first argument of the process that runs Preload.
const PreloadName = "routerd-preload"

// preloaded are the large programs that every boot waits for, in the order of need.
var preloaded = []string{
	"/lib/systemd/systemd-executor", "/lib/systemd/systemd-journald", "/bin/udevadm", "/bin/systemd-tmpfiles", "/lib/systemd/systemd-resolved",
	"/lib/systemd/systemd-networkd", "/usr/local/sbin/routerd-bootstrap", "/bin/bash", "/usr/local/sbin/routerd",
}

// startPreload uses the processor that would idle while systemd starts. A boot can do without it.
func startPreload() {
	_, _ = os.StartProcess("/proc/self/exe", append([]string{PreloadName}, preloaded...), &os.ProcAttr{})
}

// Preload reads files into the page cache, so that they are checked and decompressed before they are needed.
func Preload(names []string) {
	sink, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer sink.Close()
	for _, name := range names {
		f, err := os.Open(name)
		if err != nil {
			continue
		}
		for sent := 1; sent > 0; {
			sent, _ = unix.Sendfile(int(sink.Fd()), int(f.Fd()), nil, 1<<30)
		}
		_ = f.Close()
	}
}
