package builder

import (
	"cmp"
	"io"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// writeInstalled writes the disk that routerd-bootstrap install would, with the ISO in slot a.
func writeInstalled(path string, iso *io.SectionReader, id string, lockConsole bool) error {
	files, err := media.Open(iso)
	if err != nil {
		return err
	}
	size := slots.DiskSize(iso.Size())
	layout, err := slots.Plan(size, iso.Size())
	if err != nil {
		return err
	}
	disk, err := os.Create(path)
	if err != nil {
		return err
	}
	defer disk.Close()
	if err := cmp.Or(disk.Truncate(size), layout.Partition(disk, size, id)); err != nil {
		return err
	}
	env := bootenv.Env{Default: bootenv.A}
	if env.A, err = layout.Fill(disk, bootenv.A, iso); err != nil {
		return err
	}
	if err := layout.WriteLoaders(disk, slots.Loaders{From: files, Env: env, LockConsole: lockConsole}); err != nil {
		return err
	}
	state, err := mkfs.Ext4(mkfs.Ext4Options{Label: plan.StateLabel, Size: layout.State.Size, ID: id})
	if err != nil {
		return err
	}
	return state.WriteOver(io.NewOffsetWriter(disk, layout.State.Offset))
}
