// Package distro holds all that differs between the distributions that an image
// can be built from, as data.
package distro

import (
	"debug/elf"
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"
)

// ubuntuKey is F6ECB3762474EDA9D21B7022871920D1991BC93C, which signs every
// supported Ubuntu suite. The older keys have SHA-1 self-signatures that strict
// verifiers refuse.
//
//go:embed ubuntu-archive-2018.asc
var ubuntuKey []byte

// Vendor is what the suites of one distribution share.
type Vendor struct {
	Distro string
	// Title is the name as the vendor writes it.
	Title      string
	Components []string
	// Public is the vendor's own archive. Where it is empty, the host's apt
	// sources say which mirror to use.
	Public Mirrors
	// ports stands in for Public on every architecture but the first, if it is set.
	ports string
	// SecurityPool starts the path of packages that only the security mirror has.
	SecurityPool string
	// SecuritySuffix turns a mirror's URL into that of its security mirror.
	SecuritySuffix string
	// Snapshot serves packages that have left the archive. See SnapshotURLs.
	Snapshot string
	// KeyringPath is where KeyringPackage puts the archive's keys, on a node or a host.
	KeyringPath    string
	KeyringPackage string
	// Key, if set, is used in place of the host's keyring.
	Key []byte
	// Kernel is the meta-package that names the current kernel; "ARCH" stands for
	// the architecture.
	Kernel string
	// KernelArgs are for every image.
	KernelArgs []string
}

var (
	ubuntu = Vendor{
		Distro: "ubuntu", Title: "Ubuntu",
		Components:  []string{"main", "universe"},
		Public:      Mirrors{Main: "http://archive.ubuntu.com/ubuntu", Security: "http://security.ubuntu.com/ubuntu"},
		ports:       "http://ports.ubuntu.com/ubuntu-ports",
		Snapshot:    "https://snapshot.ubuntu.com/ubuntu/" + snapshotTime,
		KeyringPath: "/usr/share/keyrings/ubuntu-archive-keyring.gpg", KeyringPackage: "ubuntu-keyring",
		Key:    ubuntuKey,
		Kernel: "linux-image-generic",
	}
	debian = Vendor{
		Distro: "debian", Title: "Debian",
		Components:   []string{"main", "non-free-firmware"},
		SecurityPool: "pool/updates/", SecuritySuffix: "-security",
		KeyringPath: "/usr/share/keyrings/debian-archive-keyring.gpg", KeyringPackage: "debian-archive-keyring",
		Kernel: "linux-image-ARCH",
		// Ubuntu's security modules. Debian adds TOMOYO and BPF, for which systemd reads all of the kernel's types at boot.
		KernelArgs: []string{"lsm=landlock,lockdown,yama,integrity,apparmor"},
	}
)

// Target is one suite for one architecture.
type Target struct {
	Vendor
	Suite string
	Arch  Arch
	// Extra are packages that this suite's smallest system needs by name.
	Extra []string
	// Absent are router packages that this suite does not have.
	Absent []string
}

// targets lists each distribution's default suite first, and the default
// distribution before the other.
var targets = []Target{
	{Vendor: ubuntu, Suite: "noble"},
	{Vendor: ubuntu, Suite: "jammy", Absent: []string{"systemd-resolved"}}, // still part of systemd
	{Vendor: ubuntu, Suite: "resolute"},
	{Vendor: debian, Suite: "trixie"},
	{Vendor: debian, Suite: "bookworm", Extra: []string{"usr-is-merged"}},
}

// Arch is what differs between processor architectures.
type Arch struct {
	// Name is dpkg's, and Go's, name for it.
	Name    string
	Machine elf.Machine
	// EFI is the suffix of its UEFI programs, as in BOOTX64.EFI.
	EFI string
	// GoLevel and Baseline are the build setting that picks an instruction set,
	// and its value for the oldest processors.
	GoLevel, Baseline string
	// BootPackages are unpacked for the boot loaders, and never installed.
	BootPackages []string
	// BootTools hold grub-mkimage and its libraries. Suites differ in which they have.
	BootTools []string
	// BIOS says that machines may lack UEFI.
	BIOS bool
	// QEMU is that program's name for it.
	QEMU string
	// KernelArgs are for every image. AbsentDrivers are for disks that its machines never have.
	KernelArgs, AbsentDrivers []string
}

var arches = []Arch{{
	Name: "amd64", Machine: elf.EM_X86_64, EFI: "x64", GoLevel: "GOAMD64", Baseline: "v1",
	BootPackages: []string{"grub-efi-amd64-signed", "grub-pc-bin", "shim-signed"},
	BootTools:    []string{"grub-common", "grub2-common", "libdevmapper1.02.1"},
	BIOS:         true, QEMU: "x86_64",
}, {
	Name: "arm64", Machine: elf.EM_AARCH64, EFI: "aa64", GoLevel: "GOARM64", Baseline: "v8.0",
	BootPackages: []string{"grub-efi-arm64-signed", "shim-signed"},
	QEMU:         "aarch64",
	// Graviton has a ttyS0, and most others have this.
	KernelArgs: []string{"console=ttyAMA0,115200n8"}, AbsentDrivers: []string{"ata_piix", "ata_generic", "vmw_pvscsi"},
}}

// Find returns a target. Whatever is left empty takes its default; a suite alone
// is enough to name the distribution.
func Find(distro, suite, arch string) (Target, error) {
	i := slices.IndexFunc(targets, func(t Target) bool {
		return (distro == "" || distro == t.Distro) && (suite == "" || suite == t.Suite)
	})
	if i < 0 {
		var known []string
		for _, t := range targets {
			known = append(known, t.String())
		}
		return Target{}, fmt.Errorf("cannot build %q: the choices are %s", strings.TrimSpace(distro+" "+suite), strings.Join(known, ", "))
	}
	j := slices.IndexFunc(arches, func(a Arch) bool { return arch == "" || arch == a.Name })
	if j < 0 {
		return Target{}, fmt.Errorf("cannot build for the architecture %q: the choices are amd64 and arm64", arch)
	}
	target := targets[i]
	if target.Arch = arches[j]; j > 0 && target.ports != "" {
		target.Public = Mirrors{Main: target.ports, Security: target.ports}
	}
	return target, nil
}

func (t Target) String() string { return t.Distro + " " + t.Suite }

// DefaultKernel returns the meta-package that names the suite's current kernel.
func (t Target) DefaultKernel() string { return strings.ReplaceAll(t.Kernel, "ARCH", t.Arch.Name) }

// Keyring returns the keys that the archive must be signed with.
func (t Target) Keyring() ([]byte, error) {
	if t.Key != nil {
		return t.Key, nil
	}
	keys, err := os.ReadFile(t.KeyringPath)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s's archive keys: %w; install %s or pass --keyring", t.Title, err, t.KeyringPackage)
	}
	return keys, nil
}
