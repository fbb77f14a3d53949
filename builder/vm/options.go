// Package vm boots an image in QEMU, and drives the guest through its serial
// console, its guest agent and QEMU's monitor.
//
// It talks to QEMU over inherited sockets and gives it no named temporary file,
// so nothing is left behind however the caller ends. Both protocols are lines of
// JSON, for which the libraries on offer bring along all of libvirt.
package vm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
)

// Options describe a machine. Only Image is required.
type Options struct {
	// Image is the disk that boots.
	Image Disk
	// Disks are seeds, config disks and state disks.
	Disks []Disk

	// Arch is amd64 or arm64. The default is the image's.
	Arch     string
	Firmware Firmware
	Accel    Accel
	// Machine is QEMU's machine type: q35, or pc if a disk is on IDE; for arm64, virt.
	Machine string
	// CPU is QEMU's CPU model, such as kvm64.
	CPU string
	// CPUs defaults to 2, and MemoryMiB to 1024.
	CPUs      int
	MemoryMiB int

	// SMBIOS holds values of QEMU's -smbios, such as "type=1,manufacturer=Amazon EC2".
	SMBIOS []string
	// KernelArgs are added to the image's own. With any, QEMU loads the ISO's
	// kernel itself, and the boot loader does not run.
	KernelArgs []string

	// NICs defaults to one card with DHCP.
	NICs []NIC
	// Forwards are TCP ports of the first card, shown on the host's loopback.
	Forwards []Forward
	// Handler answers the guest's requests to ServerURL. Machine.Serve replaces it.
	Handler http.Handler
	// BootFile is what DHCP on the first card tells a network boot loader to load.
	BootFile string
	// Internet opens the first card's network, which is otherwise closed.
	Internet bool

	// Console gets a copy of all that the guest writes to its serial port.
	Console io.Writer
	// Notes gets remarks for the user, such as why KVM is not used.
	Notes io.Writer
}

// Firmware is what runs at power-on.
type Firmware string

// The firmwares. The default is BIOS, or for arm64 UEFI.
const (
	BIOS Firmware = "bios"
	UEFI Firmware = "uefi"
	// Secure is UEFI with Secure Boot on and Microsoft's keys enrolled.
	Secure Firmware = "secure"
)

// Check reports a setting that is wrong whatever the host and the files.
func (o Options) Check() error {
	errs := []error{
		oneOf("architecture", o.Arch, amd64, arm64),
		oneOf("firmware", o.Firmware, BIOS, UEFI, Secure),
		oneOf("accelerator", o.Accel, Auto, KVM, TCG),
	}
	for _, disk := range o.allDisks() {
		errs = append(errs, disk.check())
	}
	for _, nic := range o.NICs {
		errs = append(errs, nic.check())
	}
	for _, forward := range o.Forwards {
		errs = append(errs, forward.check())
	}
	return cmp.Or(append(errs, o.withDefaults().checkMachine())...)
}

func (o Options) checkMachine() error {
	switch {
	case o.MemoryMiB < 0 || o.CPUs < 0:
		return errors.New("cannot use a negative amount of memory or number of CPUs")
	case len(o.NICs) > maxNICs:
		return fmt.Errorf("cannot attach %d network cards: the limit is %d", len(o.NICs), maxNICs)
	case o.Arch == arm64 && (o.Firmware == BIOS || o.usesIDE() || !strings.HasPrefix(o.Machine, "virt")):
		return errors.New("cannot boot an arm64 image with a BIOS, with IDE or on a PC: it needs UEFI and the virt machine")
	case o.Arch == amd64 && o.Firmware == Secure && !o.isQ35():
		return errors.New("cannot use Secure Boot with IDE or the pc machine: it needs q35")
	case o.Firmware == Secure && len(o.KernelArgs) > 0:
		return errors.New("cannot add kernel arguments under Secure Boot: put them in the image's kernel_args")
	case o.isQ35() && o.usesIDE():
		return errors.New("cannot attach an IDE disk to a q35 machine: use the pc machine, or sata")
	}
	return nil
}

func (o Options) withDefaults() Options {
	if o.Arch == "" {
		o.Arch = archOf(o.Image.Path)
	}
	if o.Machine == "" && o.usesIDE() {
		o.Machine = "pc"
	}
	o.Machine = cmp.Or(o.Machine, boards[o.Arch].machine)
	o.Firmware = cmp.Or(o.Firmware, boards[o.Arch].firmware)
	o.CPUs = cmp.Or(o.CPUs, min(2, runtime.NumCPU()))
	o.MemoryMiB = cmp.Or(o.MemoryMiB, 1024)
	o.Console = cmp.Or(o.Console, io.Discard)
	o.Notes = cmp.Or(o.Notes, io.Discard)
	if len(o.NICs) == 0 {
		o.NICs = []NIC{{}}
	}
	return o
}

func (o Options) allDisks() []Disk { return append([]Disk{o.Image}, o.Disks...) }

func (o Options) isQ35() bool { return strings.Contains(o.Machine, "q35") }

func (o Options) usesIDE() bool {
	return slices.ContainsFunc(o.allDisks(), func(d Disk) bool { return d.Bus == IDE })
}

// oneOf accepts the empty value too, which stands for the default.
func oneOf[T ~string](what string, value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = string(name)
	}
	return fmt.Errorf("cannot use the %s %q: choose one of %s", what, value, strings.Join(names, ", "))
}

// escape makes text one value of a QEMU option, where commas separate values.
func escape(text string) string { return strings.ReplaceAll(text, ",", ",,") }
