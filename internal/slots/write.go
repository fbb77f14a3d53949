package slots

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
	"github.com/routerd-iso/routerd-iso/internal/partition"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

//go:embed grub.cfg.tmpl
var menuTemplate string

// Partition gives a disk of that size the layout's table. id decides its GUIDs.
func (l Layout) Partition(disk *os.File, size int64, id string) error {
	// An earlier filesystem's signature would outlive the table: ISO 9660's is 32 KiB in.
	for _, part := range append(l.parts(), partition.Part{}, partition.Part{Offset: size - mebibyte}) {
		if _, err := disk.WriteAt(make([]byte, mebibyte), part.Offset); err != nil {
			return err
		}
	}
	return partition.Write(disk, size, id, l.parts())
}

// Fill copies an ISO into a slot, and returns its SHA-256.
func (l Layout) Fill(disk *os.File, slot bootenv.Slot, iso io.Reader) (string, error) {
	part, sum := l.Slot(slot), sha256.New()
	_, err := io.CopyBuffer(io.MultiWriter(io.NewOffsetWriter(disk, part.Offset), sum), io.LimitReader(iso, part.Size), make([]byte, mebibyte))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// Flush has what was written reach the disk, and what is read next come from there.
func Flush(disk *os.File) error {
	return cmp.Or(disk.Sync(), platform.DropCache(disk))
}

// Loaders describes what boots a disk.
type Loaders struct {
	// From is the medium whose loaders are taken.
	From fs.FS
	Env  bootenv.Env
	// LockConsole keeps the console locked whatever image is in a slot.
	LockConsole bool
}

// WriteLoaders makes a partitioned disk boot, by BIOS and by UEFI.
func (l Layout) WriteLoaders(disk *os.File, loaders Loaders) error {
	files := mkfs.Files{medium.Menu: loaders.menu(bootenv.DiskID(disk)), bootenv.File: loaders.Env.Encode()}
	programs, err := fs.ReadDir(loaders.From, medium.EFIDir)
	if err != nil {
		return err
	}
	for _, program := range programs {
		name := medium.EFIDir + "/" + program.Name()
		if files[name], err = medium.ReadSmall(loaders.From, name, l.ESP.Size); err != nil {
			return err
		}
	}
	esp, err := mkfs.FAT("ESP", files)
	if err != nil {
		return err
	} else if int64(len(esp)) > l.ESP.Size {
		return errors.New("the boot loaders do not fit the EFI partition")
	}
	if _, err := disk.WriteAt(esp, l.ESP.Offset); err != nil {
		return err
	}
	return cmp.Or(l.writeBIOSLoader(disk, loaders.From), disk.Sync())
}

// writeBIOSLoader does what grub-install does: it tells each stage where the next one is.
func (l Layout) writeBIOSLoader(disk *os.File, from fs.FS) error {
	const sector, codeSize = partition.Sector, 440
	loader, err := medium.ReadSmall(from, medium.BIOSLoader, l.BIOS.Size)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // Its architecture has no BIOS.
	case err != nil:
		return err
	case len(loader) < 2*sector:
		return errors.New(medium.BIOSLoader + " is cut short")
	}
	first, core := uint64(l.BIOS.Offset/sector), loader[sector:]
	binary.LittleEndian.PutUint64(loader[0x5c:], first)
	copy(loader[0x66:], "\x90\x90") // for a BIOS that gives a hard disk a floppy's number
	binary.LittleEndian.PutUint64(core[0x1f4:], first+1)
	if _, err := disk.WriteAt(core, l.BIOS.Offset); err != nil {
		return err
	}
	_, err = disk.WriteAt(loader[:codeSize], 0)
	return err
}

// menu does without text/template, which would add megabytes to the node's program.
func (l Loaders) menu(diskID string) []byte {
	// With "gpt" the kernel turns to the second table if the first is damaged.
	args := bootenv.DiskArg + "=" + diskID + " gpt " + medium.CloudDiskArg
	if l.LockConsole {
		args += " " + imageinfo.ConsoleArg + "=" + imageinfo.ConsoleLocked
	}
	return []byte(strings.NewReplacer(
		"{{.Env}}", bootenv.File, "{{.Script}}", medium.SlotScript, "{{.A}}", strconv.Itoa(bootenv.A.Partition()), "{{.B}}", strconv.Itoa(bootenv.B.Partition()),
		"{{.SlotArg}}", bootenv.SlotArg, "{{.TrialArg}}", bootenv.TrialArg, "{{.TrialArgs}}", bootenv.TrialArgs, "{{.Args}}", args,
	).Replace(menuTemplate))
}
