package vm

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Disk is a file attached to the guest: ISO, raw, qcow2, VHD or VMDK.
type Disk struct {
	Path string
	// Media defaults to CDROM for an ISO file, where the bus allows it.
	Media Media
	// Bus defaults to the machine's own for a CD, and to VirtioBlk for a disk.
	Bus    Bus
	Writes Writes
}

// Media is the kind of drive that the guest sees.
type Media string

// The kinds of drive.
const (
	CDROM    Media = "cdrom"
	HardDisk Media = "disk"
)

// Bus is the controller that a drive hangs on.
type Bus string

// The buses. VirtioBlk and NVMe take no CD.
const (
	IDE        Bus = "ide"
	SATA       Bus = "sata"
	VirtioSCSI Bus = "virtio-scsi"
	LSI        Bus = "lsi"
	VirtioBlk  Bus = "virtio-blk"
	NVMe       Bus = "nvme"
	USB        Bus = "usb"
)

// Writes says what becomes of the guest's writes to a disk.
type Writes int

const (
	// Discard lets the guest write, and leaves the file as it was.
	Discard Writes = iota
	// Keep writes to the file.
	Keep
	// Refuse shows a write-protected disk. IDE and SATA have none.
	Refuse
)

func (b Bus) takesCD() bool { return b != VirtioBlk && b != NVMe }

func (d Disk) check() error {
	if d.Media == CDROM && !d.Bus.takesCD() {
		return fmt.Errorf("cannot attach %s as a CD on %s, which takes only disks", d.Path, d.Bus)
	}
	return cmp.Or(
		oneOf("media", d.Media, CDROM, HardDisk),
		oneOf("bus", d.Bus, IDE, SATA, VirtioSCSI, LSI, VirtioBlk, NVMe, USB),
	)
}

// drive is a Disk whose file has been looked at, and whose defaults are filled in.
type drive struct {
	Disk
	// format is QEMU's name for the file's format.
	format string
}

func (d Disk) open(o Options) (drive, error) {
	// QEMU would take a relative name with a colon for a protocol.
	path, err := filepath.Abs(d.Path)
	if err != nil {
		return drive{}, err
	}
	format, isISO, err := sniff(d.Path)
	if err != nil {
		return drive{}, fmt.Errorf("cannot attach %s: %w", d.Path, pathless(err))
	}
	if d.Media == CDROM && !isISO {
		return drive{}, fmt.Errorf("cannot attach %s as a CD: it is not an ISO file", d.Path)
	}
	if d.Media == "" && isISO && d.Bus.takesCD() && filepath.Ext(path) != ".raw" {
		d.Media = CDROM
	}
	switch d.Path = path; {
	case d.Media != CDROM:
		d.Bus = cmp.Or(d.Bus, VirtioBlk)
	case o.isQ35():
		d.Bus = cmp.Or(d.Bus, SATA)
	case o.Firmware != BIOS:
		// Under OVMF the guest does not see an IDE drive on the channel that it did not boot from.
		d.Bus = cmp.Or(d.Bus, VirtioSCSI)
	default:
		d.Bus = cmp.Or(d.Bus, IDE)
	}
	return drive{d, format}, nil
}

// sniff tells a file's format by its content. A name that says "raw" is
// believed, as a guest that may write the file could forge a header that makes
// QEMU open other files of the host.
func sniff(path string) (format string, isISO bool, err error) {
	f, size, err := openImage(path)
	if err != nil {
		return "", false, err
	}
	defer f.Close()
	has := func(offset int64, magic string) bool {
		got := make([]byte, len(magic))
		_, err := f.ReadAt(got, offset)
		return err == nil && string(got) == magic
	}
	switch {
	case slices.Contains([]string{".iso", ".raw", ".img"}, filepath.Ext(path)):
	case has(0, "QFI\xfb"):
		return "qcow2", false, nil
	case has(0, "KDMV"):
		return "vmdk", false, nil
	case has(size-512, "conectix"):
		return "vpc", false, nil
	}
	if has(0, "#") || has(0, "Content-Type:") {
		return "", false, errNotDisk
	}
	return "raw", has(0x8001, "CD001"), nil
}

func openImage(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() && info.Mode().Type() != os.ModeDevice {
		return nil, 0, errNotDisk
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil || size < 512 {
		f.Close()
		return nil, 0, cmp.Or(err, errNotDisk)
	}
	return f, size, nil
}

// driveArgs attaches the drives. The first one boots.
func driveArgs(drives []drive, q35 bool) ([]string, error) {
	var args []string
	used := map[Bus]int{}
	for i, d := range drives {
		slot := used[d.Bus]
		used[d.Bus]++
		if limit, ok := slots[d.Bus]; ok && slot == limit {
			return nil, fmt.Errorf("cannot attach %s: the %s bus takes only %d drives", d.Path, d.Bus, limit)
		}
		if controller, ok := controllers[d.Bus]; ok && slot == 0 && (d.Bus != SATA || !q35) {
			args = append(args, "-device", controller)
		}
		id := fmt.Sprintf("disk%d", i)
		device := d.device(id, slot) + ",drive=" + id
		if i == 0 {
			device += ",bootindex=1"
		}
		if d.Bus == SATA {
			device += fmt.Sprintf(",bus=%s.%d", map[bool]string{true: "ide", false: "sata"}[q35], slot)
		}
		args = append(args, "-drive", d.backend(id), "-device", device)
	}
	return args, nil
}

var (
	slots       = map[Bus]int{IDE: 4, SATA: 6, LSI: 7}
	controllers = map[Bus]string{
		SATA:       "ahci,id=sata", // q35 has one built in, which it calls "ide"
		VirtioSCSI: "virtio-scsi-pci,id=virtio-scsi",
		LSI:        "lsi53c895a,id=lsi",
		USB:        "qemu-xhci,id=usb",
	}
)

func (d drive) backend(id string) string {
	backend := fmt.Sprintf("if=none,id=%s,format=%s,file=%s", id, d.format, escape(d.Path))
	switch {
	case d.Media == CDROM:
		return backend + ",media=cdrom,readonly=on"
	case d.Writes == Refuse:
		return backend + ",readonly=on"
	case d.Writes == Keep:
		// By default QEMU would pause the guest when the host's disk is full.
		return backend + ",werror=report"
	}
	return backend + ",snapshot=on"
}

func (d drive) device(id string, slot int) string {
	kind := "hd"
	if d.Media == CDROM {
		kind = "cd"
	}
	switch d.Bus {
	case IDE:
		// Proxmox's order: the CD is the second channel's master.
		return fmt.Sprintf("ide-%s,bus=ide.%d,unit=%d", kind, (slot+1)%2, slot/2)
	case SATA:
		return "ide-" + kind
	case VirtioSCSI, LSI:
		return fmt.Sprintf("scsi-%s,bus=%s.0,scsi-id=%d", kind, d.Bus, slot)
	case NVMe:
		return "nvme,serial=" + id
	case USB:
		return "usb-storage,bus=usb.0"
	default:
		return "virtio-blk-pci"
	}
}
