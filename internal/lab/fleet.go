package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
	"github.com/routerd-iso/routerd-iso/builder/fleet"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// BaseURL returns what a lab puts in the place of a fleet's base URL, be that the
// one given or the file's. A fleet without one stays so, and its configs on disks.
func BaseURL(name string, data []byte, given string) string {
	if given == "" && !fleet.IsCSV(name, data) {
		if doc, _ := yamldoc.Parse(name, data, yamldoc.Options{MaxSize: fleet.MaxSize}); doc != nil {
			given = yamldoc.Scalar(yamldoc.Get(doc.Root, "base_url"))
		}
	}
	if strings.TrimSpace(given) == "" {
		return ""
	}
	return vm.ServerURL
}

// member is what a fleet's manifest says of a node.
type member struct {
	Hostname   string   `json:"hostname"`
	InstanceID string   `json:"instance_id"`
	Links      []string `json:"links"`
	MACs       []string `json:"macs"`
	StateBytes int64    `json:"state_bytes"`
	Files      []struct {
		Path string `json:"path"`
	} `json:"files"`
}

// readMembers returns the nodes to boot, once it is clear that they all fit.
func readMembers(opts Options) ([]member, error) {
	var manifest struct {
		Nodes []member `json:"nodes"`
	}
	data, err := os.ReadFile(filepath.Join(opts.Fleet, "manifest.json"))
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the fleet's manifest: %w", err)
	}
	members, err := choose(manifest.Nodes, opts.Only)
	if err != nil {
		return nil, err
	}
	for i, m := range members {
		if len(m.Links) > maxCards {
			return nil, fmt.Errorf("cannot give %s %d cards: the lab's limit is %d", m.Hostname, len(m.Links), maxCards)
		} else if len(m.Links) == 0 {
			members[i].Links = []string{wan}
		}
	}
	return members, checkMemory(len(members), opts.Machine.MemoryMiB)
}

func choose(all []member, names []string) (chosen []member, err error) {
	for _, name := range names {
		if !slices.ContainsFunc(all, func(m member) bool { return strings.EqualFold(m.Hostname, name) }) {
			return nil, fmt.Errorf("cannot boot %q: the fleet has no such node", name)
		}
	}
	return slices.DeleteFunc(all, func(m member) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(m.Hostname, name) })
	}), nil
}

// checkMemory keeps a fleet of hundreds from taking the host down.
func checkMemory(nodes, eachMiB int) error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return fmt.Errorf("cannot tell how much memory this host has: %w", err)
	}
	if have := int(info.Totalram * uint64(info.Unit) >> 20); nodes*eachMiB > have {
		return fmt.Errorf("cannot boot %d nodes of %d MiB on a host with %d MiB: pick some with --node, or lower --memory", nodes, eachMiB, have)
	}
	return nil
}
