// Package image writes the bootable medium, as a hybrid ISO or a cloud's disk.
package image

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/internal/seal"
	"github.com/routerd-iso/routerd-iso/builder/proc"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// Paths on the medium.
const (
	KernelPath = medium.Kernel
	InitrdPath = medium.Initrd
	biosPath   = "boot/grub/eltorito.img"
	// loopbackPath is what a stick's own GRUB looks for in an ISO file.
	loopbackPath = "boot/grub/loopback.cfg"
)

const mebibyte = 1 << 20

// efiFile is the EFI partition, in the work folder.
const efiFile = "efi.img"

// MarkerPath returns the file by which GRUB finds one build's medium among others.
// It holds the manifest's SHA-256.
func MarkerPath(id string) string { return medium.Marker(id) }

// Source is a file on the host whose sum is known.
type Source struct {
	Path string
	Sum  digest.Sum
}

// Options describes a medium.
type Options struct {
	// Title names it in the boot menu.
	Title      string
	KernelArgs []string
	Arch       distro.Arch
	Time       time.Time
	// Files and Data are its content, by path on the medium.
	Files map[string]Source
	Data  map[string][]byte
	// BootDir holds the boot loaders.
	BootDir string
	// StateSize, if not 0, adds a ROUTERD_STATE partition of that many bytes.
	StateSize int64
	WorkDir   string
}

// Medium is an image that is laid out, and waits only for its manifest.
type Medium struct {
	// ID names this build to GRUB and routerd-init.
	ID string
	// Sums covers the medium's files, but for the slot and the BIOS boot loader,
	// which is told its own place as it is written.
	Sums map[string]digest.Sum

	o Options
}

// Stage lays the medium out in the work folder.
func Stage(o Options) (*Medium, error) {
	m := &Medium{o: o, Sums: map[string]digest.Sum{}}
	if err := m.stage(); err != nil {
		return nil, fmt.Errorf("cannot lay out the image: %w", err)
	}
	return m, nil
}

func (m *Medium) stage() error {
	for name, source := range m.o.Files {
		m.Sums[name] = source.Sum
		if err := m.link(name, source.Path); err != nil {
			return err
		}
	}
	for name, data := range m.o.Data {
		if err := m.add(name, data); err != nil {
			return err
		}
	}
	m.ID = digest.Key(m.Sums, m.o.Title, m.o.KernelArgs, m.o.StateSize)[:32]
	config, err := grubConfig(m.o.Title, m.ID, m.o.KernelArgs)
	if err != nil {
		return err
	}
	script, err := grubScript("slot.cfg.tmpl", medium.BootArgs(m.ID, m.o.KernelArgs, "quiet"))
	if err != nil {
		return err
	}
	if err := cmp.Or(m.add(medium.SlotScript, script), m.add(loopbackPath, []byte("source /"+medium.Menu+"\n")), m.stageBIOS()); err != nil {
		return err
	}
	if err := m.write(imageinfo.MediumSlot, make([]byte, imageinfo.SlotSize)); err != nil {
		return err
	}
	efi, err := efiFiles(m.o.BootDir, m.o.Arch, config)
	if err != nil {
		return err
	}
	// With these the tree boots when it is copied to FAT, and can be installed.
	for name, data := range efi {
		if err := m.add(name, data); err != nil {
			return err
		}
	}
	partition, err := disk.FAT("ESP", efi)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(m.o.WorkDir, efiFile), append(partition, seal.Blank()...), 0o644)
}

func (m *Medium) stageBIOS() error {
	if !m.o.Arch.BIOS {
		return nil
	}
	loader, err := readFirst(m.o.BootDir, path.Base(medium.BIOSLoader))
	if err != nil {
		return err
	}
	return cmp.Or(m.add(medium.BIOSLoader, loader), m.link(biosPath, filepath.Join(m.o.BootDir, "eltorito.img")))
}

// biosArgs returns xorriso's arguments for GRUB's MBR, and for its El Torito entry.
func (m *Medium) biosArgs() []string {
	if !m.o.Arch.BIOS {
		return nil
	}
	return []string{
		"--grub2-mbr", filepath.Join(m.o.BootDir, "boot_hybrid.img"), "--mbr-force-bootable",
		"-b", biosPath, "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table", "--grub2-boot-info", "-eltorito-alt-boot",
	}
}

func (m *Medium) place(name string) (string, error) {
	path := filepath.Join(m.o.WorkDir, "tree", name)
	return path, os.MkdirAll(filepath.Dir(path), 0o755)
}

func (m *Medium) link(name, source string) error {
	path, err := m.place(name)
	if err != nil {
		return err
	}
	return os.Symlink(source, path)
}

func (m *Medium) write(name string, data []byte) error {
	path, err := m.place(name)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func (m *Medium) add(name string, data []byte) error {
	m.Sums[name] = digest.Bytes(data)
	return m.write(name, data)
}

// GPT partition types, in the byte order that xorriso takes.
const (
	typeEFI   = "28732ac11ff8d211ba4b00a0c93ec93b"
	typeData  = "a2a0d0ebe5b9334487c068b6b72699c7"
	typeLinux = "af3dc60f838472478e793d69d8477de4"
)

// Write writes the medium, with the given manifest, to w.
func (m *Medium) Write(ctx context.Context, w io.Writer, manifest []byte) error {
	if err := m.write(imageinfo.MediumManifest, manifest); err != nil {
		return err
	}
	if err := m.write(MarkerPath(m.ID), []byte(digest.Bytes(manifest).SHA256+"\n")); err != nil {
		return err
	}
	state, err := m.statePartition(ctx)
	if err != nil {
		return err
	}
	if state == nil {
		return m.readISO(ctx, func(iso io.Reader) error { return seal.Copy(w, iso) })
	}
	return proc.Read(m.xorriso(ctx, state), func(r io.Reader) error {
		_, err := io.CopyBuffer(w, r, make([]byte, 1<<20))
		return err
	})
}

// readISO stops xorriso after the head, unless that does not tell the rest, as with a layer of over 4 GiB.
func (m *Medium) readISO(ctx context.Context, use func(io.Reader) error) error {
	var l layout
	head, enough := make([]byte, headSize), errors.New("the head is enough")
	err := proc.Read(m.xorriso(ctx, nil), func(r io.Reader) (err error) {
		if _, err := io.ReadFull(r, head); err != nil {
			return err
		}
		if l, err = m.readLayout(head); err == nil {
			return enough
		}
		return use(io.MultiReader(bytes.NewReader(head), r))
	})
	if errors.Is(err, enough) {
		return l.splice(ctx, head, use)
	}
	return err
}

func (m *Medium) xorriso(ctx context.Context, state []string) *exec.Cmd {
	epoch := strconv.FormatInt(m.o.Time.Unix(), 10)
	cmd := proc.Command(ctx, "xorriso", slices.Concat([]string{
		// xorriso looks whether it has finished only when a progress line is due.
		"-pacifier", "interval=0.1",
		"-as", "mkisofs", "-quiet", "-no-pad", "-R", "-J", "-iso-level", "3", "-follow-links",
		"-V", imageinfo.VolumeLabel, "-A", m.ID, "-p", "routerd-iso", "--set_all_file_dates", "@" + epoch,
		// As a disk: the filesystem again as partition 1, then the EFI partition.
		"-partition_offset", "16", "-iso_mbr_part_type", typeData, "-appended_part_as_gpt", "--gpt_disk_guid", m.ID,
		"-append_partition", "2", typeEFI, efiFile,
	}, state, m.biosArgs(), []string{
		// As a CD: an El Torito entry for that partition.
		"-c", "boot/boot.catalog", "-e", "--interval:appended_partition_2:all::", "-no-emul-boot",
		"tree", "--",
		"-chown_r", "0", "/", "--", "-chgrp_r", "0", "/", "--", "-chmod_r", "0444", "/", "--",
		"-find", "/", "-type", "d", "-exec", "chmod", "0555", "--",
		"-chmod", "0400", "/" + imageinfo.MediumSlot, "--",
	})...)
	cmd.Dir = m.o.WorkDir
	cmd.Env = append(cmd.Env, "SOURCE_DATE_EPOCH="+epoch)
	return cmd
}

// statePartition makes the state filesystem, and returns the arguments that append it.
func (m *Medium) statePartition(ctx context.Context) ([]string, error) {
	if m.o.StateSize == 0 {
		return nil, nil
	}
	// Azure wants a whole number of MiB. Each partition starts on one, and the
	// last leaves room for the copy of the partition table that ends the disk.
	const tableCopy = 32 << 10
	efi := filepath.Join(m.o.WorkDir, efiFile)
	info, err := os.Stat(efi)
	if err != nil {
		return nil, err
	}
	if err := os.Truncate(efi, (info.Size()+mebibyte-1)/mebibyte*mebibyte); err != nil {
		return nil, err
	}
	err = disk.WriteExt4(ctx, filepath.Join(m.o.WorkDir, "state.img"), disk.Ext4Options{Label: plan.StateLabel, Size: m.o.StateSize - tableCopy, ID: m.ID})
	return []string{
		"-append_partition", "3", typeLinux, "state.img",
		"-partition_hd_cyl", "64", "-partition_sec_hd", "32", "-partition_cyl_align", "on",
	}, err
}
