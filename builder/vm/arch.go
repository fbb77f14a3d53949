package vm

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"

	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

const (
	amd64 = "amd64"
	arm64 = "arm64"
)

// board is what differs between the architectures' machines.
type board struct {
	program, pkg string
	machine      string
	firmware     Firmware
	// cpu is for emulation. Newer models are slower.
	cpu  string
	args []string
	// uefiFiles has the firmware's paths, as Debian and Ubuntu install uefiPkg, up to "CODE" or "VARS".
	uefiFiles, uefiSuffix, uefiPkg string
	secureArgs                     []string
}

// With a source of entropy the kernel does not wait for any.
var boards = map[string]board{
	amd64: {
		program: "qemu-system-x86_64", pkg: "qemu-system-x86", machine: "q35", firmware: BIOS, cpu: "qemu64,+rdrand", args: []string{"-vga", "std"},
		uefiFiles: "/usr/share/OVMF/OVMF_", uefiSuffix: "_4M", uefiPkg: "ovmf",
		secureArgs: []string{"-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on"},
	},
	arm64: {
		program: "qemu-system-aarch64", pkg: "qemu-system-arm", machine: "virt", firmware: UEFI, cpu: "cortex-a57",
		args: []string{"-machine", "gic-version=max", "-device", "virtio-rng-pci"}, uefiFiles: "/usr/share/AAVMF/AAVMF_", uefiPkg: "qemu-efi-aarch64",
	},
}

// archOf goes by an image's boot loader, or by the manifest beside one that only QEMU can read.
func archOf(image string) string {
	f, size, err := openImage(image)
	if err != nil {
		return amd64 // Attaching it says why.
	}
	defer f.Close()
	for _, offset := range []int64{0, bootenv.ESPOffset} {
		if files, err := media.Open(io.NewSectionReader(f, offset, size-offset)); err == nil {
			if _, err := fs.Stat(files, medium.EFIDir+"/BOOTAA64.EFI"); err == nil {
				return arm64
			}
			return amd64
		}
	}
	var manifest struct {
		Arch string `json:"arch"`
	}
	if data, _ := os.ReadFile(image + ".manifest.json"); json.Unmarshal(data, &manifest) == nil && manifest.Arch == arm64 {
		return arm64
	}
	return amd64
}
