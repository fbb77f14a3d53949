package rootfs

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// register hands the ELF programs of one machine to QEMU. In a user namespace, from Linux 6.7
// on, that holds for the namespace alone. The flag F keeps QEMU within reach of a chroot.
const register = `mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
printf %%s ':target:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x%02x\x00' \
	':\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff:' \
	"$(command -v %s):F" >/proc/sys/fs/binfmt_misc/register`

// emulation returns the script that lets a sandbox with users of its own run
// the programs of arch, or "" if this host runs them as it is.
func emulation(ctx context.Context, arch distro.Arch, engine Engine) (string, error) {
	if arch.Name == runtime.GOARCH {
		return "", nil
	}
	cannot := func(why string) error {
		return fmt.Errorf("cannot build for %s on %s: %s", arch.Name, runtime.GOARCH, why)
	}
	if engine != Mmdebstrap {
		return "", cannot("only --engine mmdebstrap can")
	}
	// From QEMU 9 on, the distributions' plain one is static.
	qemu := "qemu-" + arch.QEMU + "-static"
	if _, err := proc.Find(qemu); err != nil {
		qemu = "qemu-" + arch.QEMU
	}
	if _, err := proc.Find(qemu); err != nil {
		return "", cannot("it takes an emulator; run: sudo apt-get install --no-install-recommends qemu-user-static")
	}
	script := fmt.Sprintf(register, uint16(arch.Machine), qemu)
	probe := sandbox(ctx, true, "sh", "-ec", script+"\necho registered")
	probe.Dir = "/"
	if out, _ := proc.Output(probe); string(out) == "registered\n" { // The causes are told apart below.
		return script, nil
	}
	if _, err := os.Stat("/proc/sys/fs/binfmt_misc/qemu-" + arch.QEMU); err == nil {
		return "", nil
	}
	return "", cannot("it takes Linux 6.7 or later with binfmt_misc, or else QEMU registered for the whole host: sudo systemctl restart systemd-binfmt")
}
