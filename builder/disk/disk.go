// Package disk writes small disks whose bytes depend only on their content, and
// opens anyone's.
package disk

import (
	"cmp"
	"context"

	"github.com/routerd-iso/routerd-iso/internal/mkfs"
)

// Files maps slash-separated paths to their content.
type Files map[string][]byte

// MinExt4Size is the smallest ext4 with room for a journal and some files.
const MinExt4Size = mkfs.MinExt4Size

// Ext4Options describes an ext4 filesystem.
type Ext4Options struct {
	Label string
	// Size is in bytes. Zero means as much as Files need.
	Size int64
	// ID decides the UUID. Disks that one machine may see together should differ in it.
	ID string
	// Files belong to root, and only root can read them.
	Files Files
}

// ISO returns an ISO 9660 image with Rock Ridge and Joliet names.
func ISO(label string, files Files) ([]byte, error) { return mkfs.ISO(label, mkfs.Files(files)) }

// FAT returns a FAT12 or FAT16 image with long names, labelled in both the boot
// sector and the root directory.
func FAT(label string, files Files) ([]byte, error) { return mkfs.FAT(label, mkfs.Files(files)) }

// WriteExt4 replaces the content of the file at path, which may not exist yet,
// with an ext4 filesystem. The file is sparse.
func WriteExt4(ctx context.Context, path string, opts Ext4Options) error {
	made, err := mkfs.Ext4(mkfs.Ext4Options{Label: opts.Label, Size: opts.Size, ID: opts.ID, Files: mkfs.Files(opts.Files)})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	return made.WriteFile(path)
}
