//go:build system

package boottest

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/inspect"
	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/partition"
)

func TestFilesBesideAnImage(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "release")
	cli(t, "keygen", "-o", key)
	iso := buildImage(t, "signed.iso", "--sign-key", key+".key")
	host(t, "sh", "-c", `cd "$1" && sha256sum --check --strict signed.iso.sha256`, "sh", filepath.Dir(iso))
	host(t, "minisign", "-V", "-p", key+".pub", "-m", iso)
	cli(t, "verify", iso, "--key", key+".pub")

	var inside inspect.Description
	testenv.Must(t, json.Unmarshal([]byte(cli(t, "inspect", iso, "--json")), &inside))
	if m := inside.Manifest; m.Host != nil || m.Payload == nil || len(m.Packages) < 100 {
		t.Errorf("the manifest inside has host %v, payload %v and %d packages", m.Host, m.Payload, len(m.Packages))
	}
	for file, wants := range map[string][]string{
		".manifest.json": {`"xorriso": "1.`, payload(t), inside.Manifest.ID},
		".spdx.json":     {"/openssh-server@", "pkg:golang/gopkg.in/yaml.v3@", `"name": "routerd-init"`, "/usr/local/sbin/routerd\""},
	} {
		for _, want := range wants {
			if !strings.Contains(readFile(t, iso+file), want) {
				t.Errorf("%s lacks %s", file, want)
			}
		}
	}

	// With nothing beside it, the image alone shows a flipped byte.
	testenv.Must(t, os.Remove(iso+".sha256"))
	for _, name := range []string{"routerd/base.squashfs", "routerd/payload.squashfs", "routerd/overlay.squashfs", "boot/vmlinuz", "boot/initrd.img"} {
		flipByte(t, iso, name)
		said, err := exec.CommandContext(t.Context(), program(t), "verify", iso, "--key", key+".pub").Output()
		if err == nil || !strings.Contains(string(said), "FAILED  "+name) || !strings.Contains(string(said), "FAILED  signature") || strings.Count(string(said), "FAILED") != 2 {
			t.Errorf("with a byte of %s flipped, verify says %v:\n%s", name, err, said)
		}
		flipByte(t, iso, name)
	}
	checkBytesOutsideFiles(t, iso)
	checkHashTrees(t, iso)
}

func flipByte(t *testing.T, iso, name string) {
	t.Helper()
	f, err := os.OpenFile(iso, os.O_RDWR, 0)
	testenv.Must(t, err)
	defer f.Close()
	files, err := media.Open(f)
	testenv.Must(t, err)
	offset, size, err := files.Extent(name)
	testenv.Must(t, err)
	flipBit(t, f, offset+size/2)
}

func flipBit(t *testing.T, f *os.File, at int64) {
	t.Helper()
	b := []byte{0}
	_, err := f.ReadAt(b, at)
	testenv.Must(t, err)
	_, err = f.WriteAt([]byte{b[0] ^ 1<<(at%8)}, at)
	testenv.Must(t, err)
}

func checkBytesOutsideFiles(t *testing.T, iso string) {
	f, err := os.OpenFile(iso, os.O_RDWR, 0)
	testenv.Must(t, err)
	defer f.Close()
	files, err := media.Open(f)
	testenv.Must(t, err)
	size, err := f.Seek(0, io.SeekEnd)
	testenv.Must(t, err)
	places := map[string]int64{"the MBR": 100, "the GPT": 600, "the GPT's copy": size - 100, "the volume id": 16*2048 + 44, "the EFI partition": partition.List(f)[1].Offset + 1<<20}
	for _, name := range []string{"boot/boot.catalog", "boot/grub/eltorito.img", "routerd/seed.slot"} {
		offset, size, err := files.Extent(name)
		testenv.Must(t, err)
		places[name] = offset + size/2
	}
	for name, at := range places {
		flipBit(t, f, at)
		said, err := exec.CommandContext(t.Context(), program(t), "verify", iso).CombinedOutput()
		if err == nil || !regexp.MustCompile("image's seal|is not blank|not an image that").Match(said) {
			t.Errorf("with a bit of %s flipped, verify says %v:\n%s", name, err, said)
		}
		flipBit(t, f, at)
	}
}

func checkHashTrees(t *testing.T, iso string) {
	dir := t.TempDir()
	host(t, "xorriso", "-osirrox", "on", "-indev", iso, "-extract", "/routerd", dir+"/routerd")
	description, err := medium.Describe(os.DirFS(dir))
	if testenv.Must(t, err); len(description.Layers) != 3 {
		t.Errorf("got %+v", description)
	}
	for _, layer := range description.Layers {
		host(t, "veritysetup", "verify", dir+"/"+layer.File(), dir+"/"+layer.Tree(), layer.Root)
	}
}

// TestTrimmingLosesNoDriverThatARouterNeeds compares the image with the kernel's packages.
func TestTrimmingLosesNoDriverThatARouterNeeds(t *testing.T) {
	t.Parallel()
	l, shipped, dir := usualLock(t), t.TempDir(), t.TempDir()
	for _, p := range l.Packages {
		if strings.HasPrefix(p.Name, "linux-image-") || strings.HasPrefix(p.Name, "linux-modules-") {
			host(t, "dpkg-deb", "--extract", downloaded(t, p), shipped)
		}
	}
	host(t, "xorriso", "-osirrox", "on", "-indev", image(t), "-extract", "/routerd/base.squashfs", dir+"/base", "-extract", "/boot/initrd.img", dir+"/initrd")
	kept := map[string]bool{}
	for name := range strings.FieldsSeq(host(t, "unsquashfs", "-l", dir+"/base", "usr/lib/modules")) {
		kept[early.ModuleName(name)] = true
	}
	var needed []string
	for file := range strings.FieldsSeq(host(t, "find", shipped, "-name", "*.ko*")) {
		_, within, _ := strings.Cut(file, "/kernel/")
		if slices.ContainsFunc(strings.Fields("net/ fs/ crypto/ drivers/net/ drivers/scsi/ drivers/ata/ drivers/nvme/ drivers/block/ drivers/md/ drivers/mmc/ drivers/usb/storage/ drivers/usb/host/ drivers/infiniband/"),
			func(prefix string) bool { return strings.HasPrefix(within, prefix) }) {
			needed = append(needed, file)
		}
	}
	depends := strings.FieldsFunc(host(t, "modinfo", append([]string{"--field", "depends"}, needed...)...), func(r rune) bool { return r == ',' || r == '\n' })
	for _, file := range append(needed, depends...) {
		if !kept[early.ModuleName(file)] {
			t.Errorf("%s is gone", path.Base(file))
		}
	}
	if len(needed) < 500 {
		t.Errorf("found only %d drivers", len(needed))
	}
	// No guest here can have these hypervisors' disks.
	initramfs := host(t, "sh", "-c", `zstd -dc "$1" | cpio --list`, "sh", dir+"/initrd")
	for _, driver := range []string{"hv_storvsc", "xen-blkfront", "vmw_pvscsi"} {
		if kept[early.ModuleName(driver)] && !strings.Contains(initramfs, "/"+driver+".ko") {
			t.Errorf("the initramfs lacks %s", driver)
		}
	}
}

func TestDpkgsDatabaseIsTrue(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	host(t, "xorriso", "-osirrox", "on", "-indev", image(t), "-extract", "/routerd/base.squashfs", dir+"/base")
	host(t, "unsquashfs", "-d", dir+"/root", dir+"/base")
	// A package that has handed a conffile to another still lists it, with no digest, and
	// dpkg calls that a mismatch on any system. The new owner's entry is still checked.
	host(t, "sed", "-i", "/ newconffile remove-on-upgrade$/d", dir+"/root/var/lib/dpkg/status")
	if said := host(t, "unshare", "--mount", "chroot", dir+"/root", "sh", "-c", "dpkg --verify; dpkg --audit"); said != "" {
		t.Errorf("dpkg says:\n%s", said)
	}
}

func TestMissingMediumIsExplained(t *testing.T) {
	t.Parallel()
	g := boot(t, vm.Options{KernelArgs: []string{early.IDArg + "=another"}, Disks: []vm.Disk{seedDisk(t, "cidata", "--hostname", "a")}})
	said := g.expect("still looking")
	g.PowerCut()
	for _, want := range []string{`labelled ROUTERD_LIVE with id "another"`, "another routerd image, with id", `ISO 9660 labelled "`, "drivers loaded: "} {
		if !strings.Contains(said, want) {
			t.Errorf("want %q in:\n%s", want, said)
		}
	}
}
