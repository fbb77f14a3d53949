package plan

import "io/fs"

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

// keptHabits returns those on the state disk, unless it is another node's.
func (m *Machine) keptHabits(id *Identity) (kept Habits) {
	if clone := id.Config.Hostname != "" && id.Kept.Identity.Hostname == ""; m.State == nil || clone {
		return kept
	}
	for name, set := range kept.Files() {
		_, err := fs.Stat(m.State, name)
		*set = err == nil
	}
	return kept
}
