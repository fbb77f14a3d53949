package fleet

import (
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// ManifestKind marks a fleet's manifest.json.
const ManifestKind = fleetdir.Kind

// record leaves orders out of the files, as rollout changes those.
func (p *prepared) record() fleetdir.Node {
	r := fleetdir.Node{Hostname: p.Hostname, Provider: p.Provider, VMID: p.VMID, InstanceID: p.seed.InstanceID, UserData: seed.Describe(p.seed.Document), Config: p.config}
	r.Links, r.MACs, r.HostKey = p.Links, p.macs, p.hostKey.line()
	if p.Provider == providerPVE {
		r.PVE = &fleetdir.PVE{
			Node: p.PVENode, Memory: p.PVEMemory, Cores: p.PVECores, ISOStorage: p.ISOStorage, DiskStorage: p.DiskStorage, ImportStorage: p.ImportStorage,
			SeedSlot: p.SeedSlot, ConfigSlot: p.ConfigSlot, StateSlot: p.StateSlot,
		}
	}
	if p.StateDisk {
		r.StateBytes = p.StateBytes
	}
	if p.config != nil {
		p.config.Delivery = p.Delivery
	}
	if p.orders != nil {
		r.Following = p.orders.Following
	}
	for _, f := range p.files {
		r.Files = append(r.Files, fleetdir.File{Path: f.path, SHA256: f.digest(), Size: len(f.data)})
	}
	return r
}

// listedNode is what a run needs of the previous one's record.
type listedNode struct {
	Hostname string
	Files    []struct{ Path string }
	fleetdir.Following
}
