package builder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/rootfs"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

// netbootMedium is the initramfs that holds the ISO.
const netbootMedium = "medium.cpio"

// ipxeScript names its files relative to its own URL. An older iPXE under UEFI
// passes on only those that the kernel's arguments name.
const ipxeScript = `#!ipxe
# Set seed-url before chaining to this script, and each node reads its seed at SEED-URL/MAC/.
isset ${seed-url} && set seed-arg ds=nocloud;s=${seed-url}/__mac__/ ||
kernel vmlinuz initrd=%[1]s initrd=initrd.img BOOTIF=01-${netX/mac:hexhyp} %[2]s ${seed-arg}
initrd %[1]s
initrd initrd.img
boot
`

// addNetbootFiles adds all of the folder but the medium, whose path it returns.
func (b *build) addNetbootFiles(out *outputs, dir, id string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("cannot write to the folder %s: %w", dir, errors.Unwrap(err))
	}
	for name, from := range map[string]string{"vmlinuz": b.base.Path(rootfs.KernelFile), "initrd.img": b.initramfs.Path(initramfsFile)} {
		data, err := os.ReadFile(from)
		if err == nil {
			err = out.addBytes(filepath.Join(dir, name), data)
		}
		if err != nil {
			return "", err
		}
	}
	script := fmt.Sprintf(ipxeScript, netbootMedium, strings.Join(medium.BootArgs(id, b.kernelArgs(image.Netboot), "quiet"), " "))
	return filepath.Join(dir, netbootMedium), out.addBytes(filepath.Join(dir, "boot.ipxe"), []byte(script))
}

// checkIPXEWords refuses what iPXE would act on, as its scripts have no quoting.
func checkIPXEWords(args []string) error {
	for _, arg := range args {
		if slices.Contains([]string{"||", "&&", ";"}, arg) || strings.HasPrefix(arg, "#") || strings.Contains(arg, "${") || strings.ContainsAny(arg, " \t") {
			return fmt.Errorf("cannot pass the kernel argument %q through iPXE, which would not keep it as it is; for a card's MAC in a seed URL, write __mac__", arg)
		}
	}
	return nil
}
