package plan

import (
	"io/fs"

	"github.com/routerd-iso/routerd-iso/bootstrap/source"
)

// Habits are the settings of the user-data that a node must not drop just
// because its seed is out of reach: the first would leave it without an address,
// and the second with an open console.
type Habits struct {
	KeepUplink  bool
	LockConsole bool
}

// Files maps the empty file that stands for each habit on the state disk to whether it is there.
func (h *Habits) Files() map[string]*bool {
	return map[string]*bool{"keep-uplink-dhcp": &h.KeepUplink, "console-locked": &h.LockConsole}
}

func (m *Machine) habits(id *Identity, complete bool) Habits {
	h := Habits{KeepUplink: id.Config.Routerd.KeepUplinkDHCP, LockConsole: id.Config.HasPassword() || id.Config.DisableRoot}
	absent := id.Provider == source.None && id.UserData.SHA256 == nil
	clone := id.Config.Hostname != "" && id.Kept.Identity.Hostname == ""
	if (!complete || absent || id.Problems.HasErrors()) && m.State != nil && !clone {
		for name, set := range h.Files() {
			_, err := fs.Stat(m.State, name)
			*set = *set || err == nil
		}
	}
	return h
}
