package initramfs

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// nobleKernel has some drivers built in, and the rest as .ko.zst.
var nobleKernel = kernelIndex{
	builtin: "kernel/fs/squashfs/squashfs.ko\nkernel/drivers/block/loop.ko\nkernel/drivers/block/virtio_blk.ko\nkernel/drivers/md/dm-verity.ko\n",
	dep: `kernel/fs/isofs/isofs.ko.zst:
kernel/fs/overlayfs/overlay.ko.zst:
kernel/drivers/ata/ahci.ko.zst: kernel/drivers/ata/libahci.ko.zst
kernel/drivers/ata/libahci.ko.zst:
kernel/drivers/usb/storage/usb-storage.ko.zst:
kernel/drivers/net/vrf.ko.zst:
`,
	alias: "# a comment\nalias pci:v*bc01sc06i01* ahci\nalias rtnl-link-vrf vrf\n",
}

func TestSelectModules(t *testing.T) {
	s, err := selectModules(nobleKernel)
	testenv.Must(t, err)
	if len(s.files) != 5 || !slices.Contains(s.files, "kernel/drivers/ata/libahci.ko.zst") || strings.Contains(s.dep, "vrf") {
		t.Errorf("chose %v", s.files)
	}
	if s.alias != "alias pci:v*bc01sc06i01* ahci\n" || slices.Contains(s.missing, "virtio_blk") || !slices.Contains(s.missing, "nvme") {
		t.Errorf("aliases %q, missing %v", s.alias, s.missing)
	}
	_, err = selectModules(kernelIndex{dep: nobleKernel.dep})
	testenv.WantError(t, err, "it has no squashfs driver")
}

func TestUbuntusKernelsHaveEveryRequiredDriver(t *testing.T) {
	symbols := map[string]string{
		"isofs": "ISO9660_FS", "squashfs": "SQUASHFS_ZSTD", "overlay": "OVERLAY_FS", "loop": "BLK_DEV_LOOP", "sd_mod": "BLK_DEV_SD",
		"sr_mod": "BLK_DEV_SR", "ahci": "SATA_AHCI", "nvme": "BLK_DEV_NVME", "xhci_pci": "USB_XHCI_PCI", "virtio_scsi": "SCSI_VIRTIO",
		"hv_storvsc": "HYPERV_STORAGE", "xen_blkfront": "XEN_BLKDEV_FRONTEND", "vmw_pvscsi": "VMWARE_PVSCSI",
	}
	required, _ := Drivers()
	for _, name := range []string{"noble-6.8.0-31", "jammy-5.15.0-25"} {
		config, err := os.ReadFile(testenv.OutsideData(t, "ubuntu/config-"+name+"-generic-amd64"))
		testenv.Must(t, err)
		has := func(symbol string) bool { return bytes.Contains(config, []byte("\nCONFIG_"+symbol+"=")) }
		for _, driver := range append(required, "rd_zstd", "devtmpfs") {
			if !has(symbols[driver]) && !has(strings.ToUpper(driver)) {
				t.Errorf("%s lacks %s", name, driver)
			}
		}
		// routerd-init hands modules to the kernel as they were shipped.
		if has("MODULE_COMPRESS_ZSTD") && !has("MODULE_DECOMPRESS") {
			t.Errorf("%s cannot decompress its own modules", name)
		}
	}
}

func TestCpioIsReadByGNUCpio(t *testing.T) {
	testenv.Program(t, "cpio")
	c := &cpio{time: time.Unix(1e9, 0)}
	c.device("dev/console", 5, 1)
	c.file("/a/b/init", 0o755, []byte("12345"))
	cmd := proc.Command(t.Context(), "cpio", "--list", "--verbose", "--numeric-uid-gid")
	cmd.Stdin = bytes.NewReader(c.finish())
	out, err := proc.Output(cmd)
	testenv.Must(t, err)
	got := strings.ReplaceAll(strings.Join(strings.Fields(string(out)), " "), " Sep 9 2001", "")
	if want := "drwxr-xr-x 1 0 0 0 dev crw------- 1 0 0 5, 1 dev/console drwxr-xr-x 1 0 0 0 a drwxr-xr-x 1 0 0 0 a/b -rwxr-xr-x 1 0 0 5 a/b/init"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
