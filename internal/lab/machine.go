package lab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

const (
	// wan is the link that is no cable, but each node's own network.
	wan      = "wan"
	maxCards = 16
	sshPort  = 22
)

// cables holds a cable for each link, by its name in lower case.
type cables map[string]*vm.Cable

// get returns nil for wan.
func (c cables) get(link string) *vm.Cable {
	if link = strings.ToLower(link); link != wan && c[link] == nil {
		c[link] = new(vm.Cable)
	}
	return c[link]
}

// machine describes the node as the VM that Proxmox would make of it. The disks
// that the fleet's folder lacks are made in scratch.
func (m member) machine(ctx context.Context, opts Options, scratch string, cables cables) (o vm.Options, err error) {
	o = opts.Machine
	o.Machine, o.Image.Bus, o.Forwards = "pc", vm.VirtioSCSI, []vm.Forward{{GuestPort: sshPort}}
	for i, link := range m.Links {
		o.NICs = append(o.NICs, vm.NIC{MAC: m.mac(i), Cable: cables.get(link), Slot: slot(i)})
	}
	o.Disks, err = m.disks(ctx, opts.Fleet, filepath.Join(scratch, m.Hostname))
	return o, err
}

// slot counts from 18, as Proxmox does. The bus ends at 31, so the last two cards go before the first.
func slot(card int) int { return 16 + (card+2)%maxCards }

// mac is the same in every run, so that a config can reserve a lease for it.
func (m member) mac(card int) string {
	if card < len(m.MACs) {
		return m.MACs[card]
	}
	sum := sha256.Sum256([]byte(m.Hostname))
	return net.HardwareAddr{0x52, sum[0], sum[1], sum[2], sum[3], byte(card)}.String()
}

func (m member) disks(ctx context.Context, fleet, prefix string) (disks []vm.Disk, err error) {
	files := map[string]string{}
	for _, f := range m.Files {
		files[path.Base(f.Path)] = filepath.Join(fleet, f.Path)
	}
	if files["cidata.iso"]+files["cidata.img"] == "" {
		files["cidata.iso"] = prefix + "-cidata.iso"
		if err := m.writeSeed(files); err != nil {
			return nil, fmt.Errorf("cannot make a seed of the snippet: %w", err)
		}
	}
	for _, name := range []string{"cidata.iso", "cidata.img", "config.iso"} {
		if files[name] != "" {
			disks = append(disks, vm.Disk{Path: files[name], Bus: vm.VirtioSCSI})
		}
	}
	if m.StateBytes == 0 {
		return disks, nil
	}
	state := vm.Disk{Path: prefix + "-state.img", Bus: vm.VirtioSCSI, Writes: vm.Keep}
	return append(disks, state), seed.WriteState(ctx, state.Path, m.StateBytes, nil)
}

// writeSeed does with a node's snippets what Proxmox does.
func (m member) writeSeed(files map[string]string) (err error) {
	s := seed.Seed{Files: disk.Files{"meta-data": userdata.MetaData{InstanceID: m.InstanceID}.Marshal()}}
	for _, name := range []string{seed.UserDataFile, seed.NetworkFile} {
		if snippet := files[name+".yaml"]; snippet != "" {
			if s.Files[name], err = os.ReadFile(snippet); err != nil {
				return err
			}
		}
	}
	data, err := s.Encode(seed.ISO)
	if err != nil {
		return err
	}
	return os.WriteFile(files["cidata.iso"], data, 0o600)
}
