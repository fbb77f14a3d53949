package cloudconfig

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// ownAddress is where Debian and Ubuntu put the machine's own name.
const ownAddress = "127.0.1.1"

//go:embed hosts
var managedHosts string

func (s *step) writeHosts() {
	if s.config.EtcHosts == userdata.HostsUnmanaged || s.Hostname == "" {
		return
	}
	old := managedHosts
	if s.config.EtcHosts == userdata.HostsLocalhost {
		if data, err := os.ReadFile(s.path("/etc/hosts")); err == nil {
			old = string(data)
		}
	}
	var hosts string
	for line := range strings.Lines(old) {
		if fields := strings.Fields(line); len(fields) == 0 || fields[0] != ownAddress {
			hosts += strings.TrimSuffix(line, "\n") + "\n"
		}
	}
	hosts += ownAddress + " "
	// A config disk may have given the node another name than the document's.
	if strings.HasPrefix(s.config.FQDN, s.Hostname+".") || s.config.Hostname == s.Hostname && s.config.FQDN != "" && s.config.FQDN != s.Hostname {
		hosts += s.config.FQDN + " "
	}
	s.report(code.WriteFileFailed, "write /etc/hosts", s.putSystemFile("/etc/hosts", hosts+s.Hostname+"\n", 0o644))
}

func (s *step) setTimezone() {
	if s.config.Timezone != "" {
		s.report(code.TimezoneFailed, "set timezone", s.linkZone(s.config.Timezone))
	}
}

func (s *step) linkZone(name string) error {
	zone := "/usr/share/zoneinfo/" + name
	if data, _ := os.ReadFile(s.path(zone)); !fs.ValidPath(name) || !strings.HasPrefix(string(data), "TZif") {
		return errors.New("the image has no such zone; `timedatectl list-timezones` lists those it has")
	}
	if err := atomicfile.Symlink(zone, s.path("/etc/localtime")); err != nil {
		return err
	}
	return s.putSystemFile("/etc/timezone", name+"\n", 0o644)
}
