// Package slots is the layout of an installed disk: the boot loaders, two slots that
// each hold an image, and last the state partition. The builder writes it to a file,
// and a node to a disk.
package slots

import (
	"fmt"
	"os"
	"slices"

	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/partition"
)

// LayoutName is what --layout and manifests call it.
const LayoutName = "ab"

const (
	mebibyte = 1 << 20
	// slotType keeps other systems from mounting a slot.
	slotType = "8DA63339-0007-60C0-C436-083AC8230908"
	// usualSlot leaves an image room to grow for years, as a slot cannot.
	usualSlot = 1024 * mebibyte
	// StateSize is that of a new state disk. routerd warns when less than 256 MiB is free.
	StateSize = 1024 * mebibyte
	// minState is the least that an installation leaves for the state.
	minState = 384 * mebibyte

	firstSlot = bootenv.ESPOffset + bootenv.ESPSize
)

// Layout is a disk's partitions.
type Layout struct {
	BIOS, ESP, A, B, State partition.Part
}

// Slot returns the partition of a slot.
func (l Layout) Slot(s bootenv.Slot) partition.Part {
	if s == bootenv.A {
		return l.A
	}
	return l.B
}

func (l Layout) parts() []partition.Part { return []partition.Part{l.BIOS, l.ESP, l.A, l.B, l.State} }

func layOut(slot, state int64) Layout {
	return Layout{
		BIOS:  partition.Part{Number: 1, Offset: mebibyte, Size: mebibyte, Type: partition.BIOSBoot, Name: "routerd-bios"},
		ESP:   partition.Part{Number: 2, Offset: bootenv.ESPOffset, Size: bootenv.ESPSize, Type: partition.EFI, Name: "routerd-efi"},
		A:     partition.Part{Number: bootenv.A.Partition(), Offset: firstSlot, Size: slot, Type: slotType, Name: bootenv.A.Name()},
		B:     partition.Part{Number: bootenv.B.Partition(), Offset: firstSlot + slot, Size: slot, Type: slotType, Name: bootenv.B.Name()},
		State: partition.Part{Number: 5, Offset: firstSlot + 2*slot, Size: state, Type: partition.Linux, Name: "routerd-state"},
	}
}

func mebibytes(size int64) int64 { return (size + mebibyte - 1) / mebibyte }

func slotFor(image int64) int64 { return max(usualSlot, mebibytes(2*image)*mebibyte) }

// DiskSize returns the size of a new disk image for an ISO of that size.
func DiskSize(image int64) int64 { return firstSlot + 2*slotFor(image) + StateSize + mebibyte }

// Plan divides a disk. Its slots are smaller than usual only if the disk is.
func Plan(disk, image int64) (Layout, error) {
	room := (disk-partition.TableCopy)/mebibyte*mebibyte - firstSlot
	slot := min(slotFor(image), (room-minState)/2/mebibyte*mebibyte)
	if slot < image {
		return Layout{}, fmt.Errorf("it has %d MiB, and this image needs %d", disk/mebibyte, 2*mebibytes(image)+mebibytes(firstSlot+minState)+1)
	}
	return layOut(slot, room-2*slot), nil
}

// Read returns the layout of an installed disk, and false for any other.
func Read(disk *os.File) (Layout, bool) {
	parts := partition.List(disk)
	if len(parts) < 5 {
		return Layout{}, false
	}
	l := layOut(parts[2].Size, parts[4].Size)
	return l, slices.Equal(l.parts(), parts[:5])
}

// Fits returns an error unless a slot has room for an image of that size.
func (l Layout) Fits(image int64) error {
	if image > l.A.Size {
		return fmt.Errorf("it has %d MiB, and a slot of this disk holds %d", mebibytes(image), l.A.Size/mebibyte)
	}
	return nil
}
