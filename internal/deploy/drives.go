package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	imageSlot   = "ide2"
	stateSerial = "serial=ROUTERD_STATE"
)

var driveKey = regexp.MustCompile(`^(ide|sata|scsi|virtio)\d+$`)

func volumeOf(drive string) string {
	volume, _, _ := strings.Cut(drive, ",")
	return strings.TrimPrefix(volume, "file=")
}

func hasOption(drive, option string) bool { return slices.Contains(strings.Split(drive, ","), option) }

// slotWith returns the first slot whose drive matches, or "".
func (n *Node) slotWith(matches func(drive string) bool) string {
	for _, key := range slices.Sorted(maps.Keys(n.config)) {
		if driveKey.MatchString(key) && matches(n.config[key]) {
			return key
		}
	}
	return ""
}

// ownSlot finds the disk of that name that this, or an attach script, has given the node.
func (n *Node) ownSlot(name string) string {
	own := regexp.MustCompile(`:iso/` + regexp.QuoteMeta(n.Hostname) + `-([0-9a-f]{16}(\.\d+)?-)?` + regexp.QuoteMeta(name) + `$`)
	return n.slotWith(func(drive string) bool { return own.MatchString(volumeOf(drive)) })
}

// needFree refuses a slot that holds something. An empty CD drive can take only a CD.
func (n *Node) needFree(slot, key string, forCD bool) error {
	if drive := cmp.Or(n.Set[slot], n.config[slot]); drive != "" && (volumeOf(drive) != "none" || !forCD) {
		return fmt.Errorf("%s of VM %d holds %s; detach that, or set %s in the fleet file", slot, n.VMID, volumeOf(drive), key)
	}
	return nil
}

func (p *planner) setDrives(ctx context.Context, n *Node) error {
	if err := p.setImage(ctx, n); err != nil {
		return err
	}
	settings, own := n.record.PVE, n.config[n.ownSlot("cidata.iso")]
	if other := n.slotWith(func(drive string) bool {
		return drive != own && (strings.HasSuffix(volumeOf(drive), "cidata.iso") || strings.Contains(volumeOf(drive), "-cloudinit"))
	}); other != "" {
		return fmt.Errorf("%s of VM %d holds another seed, %s; detach that", other, n.VMID, volumeOf(n.config[other]))
	}
	if err := p.setSeed(ctx, n, "cidata.iso", settings.SeedSlot, "seed_slot"); err != nil {
		return err
	}
	if err := p.setSeed(ctx, n, "config.iso", settings.ConfigSlot, "config_slot"); err != nil {
		return err
	}
	return p.setState(ctx, n)
}

func (p *planner) setImage(ctx context.Context, n *Node) error {
	switch drive := n.config[imageSlot]; {
	case p.image == nil && n.config == nil:
		return errors.New("a new VM needs an image; pass --image")
	case p.image == nil:
		return nil
	case n.config != nil && (!hasOption(drive, "media=cdrom") || strings.Contains(volumeOf(drive), "-cloudinit")):
		return fmt.Errorf("VM %d has no CD drive at %s for the image; if it is installed on a disk, leave out --image, and upgrade it by an order", n.VMID, imageSlot)
	}
	return p.setCD(ctx, n, imageSlot, p.image)
}

func (p *planner) setSeed(ctx context.Context, n *Node, name, slot, key string) error {
	own := n.ownSlot(name)
	f, err := nodeFile(p.Dir, n.record, name)
	switch {
	case err != nil:
		return err
	case f == nil && name == "cidata.iso":
		return errors.New("it has no cidata.iso; deploy needs format: iso")
	case f == nil:
		// A config disk from an earlier run would beat the seed's config URL.
		if own != "" {
			n.Set[own] = ""
		}
		return nil
	case own == "":
		if err := n.needFree(slot, key, true); err != nil {
			return err
		}
	}
	return p.setCD(ctx, n, cmp.Or(own, slot), f)
}

func (p *planner) setCD(ctx context.Context, n *Node, slot string, f *file) error {
	volume, err := p.place(ctx, n.Host, n.record.PVE.ISOStorage, f)
	if volumeOf(n.config[slot]) != volume {
		n.Set[slot] = volume + ",media=cdrom"
	}
	return err
}

// setState imports a ready-made disk, as a node never formats one.
func (p *planner) setState(ctx context.Context, n *Node) error {
	settings := n.record.PVE
	if n.record.StateBytes == 0 || n.slotWith(func(drive string) bool { return hasOption(drive, stateSerial) }) != "" {
		return nil
	}
	if err := n.needFree(settings.StateSlot, "state_slot or state: false", false); err != nil {
		return err
	}
	if _, err := p.storage(ctx, n.Host, settings.DiskStorage, "images"); err != nil {
		return err
	}
	f, err := p.stateFile(n.record.StateBytes)
	if err != nil {
		return err
	}
	volume, err := p.place(ctx, n.Host, cmp.Or(settings.ImportStorage, settings.ISOStorage), f)
	n.Set[settings.StateSlot] = settings.DiskStorage + ":0,import-from=" + volume + "," + stateSerial
	return err
}
