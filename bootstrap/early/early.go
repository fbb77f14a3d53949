// Package early is what happens between the kernel and systemd. It stands in for
// casper, live-boot and initramfs-tools, so every distribution starts the same way.
package early

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel arguments that routerd-init reads.
const (
	// IDArg names the build whose medium to boot from.
	IDArg = "routerd.id"
	// ToRAMArg copies the medium into RAM, so that it can be removed.
	ToRAMArg = "routerd.toram"
)

// ModuleDir is where the initramfs has its kernel modules.
const ModuleDir = "/routerd-modules"

// Filesystems returns the drivers without which nothing can be mounted.
func Filesystems() []string { return []string{"isofs", "loop", "squashfs", "overlay"} }

// Layers returns the file names of the layers on the medium, the lowest first.
// The payload may be absent.
func Layers() []string { return []string{"base.squashfs", "payload.squashfs", "overlay.squashfs"} }

// InInitramfs tells our initramfs from a container, where Boot would do harm.
func InInitramfs() bool {
	_, err := os.Stat(ModuleDir + "/modules.dep")
	return err == nil
}

// Boot starts systemd in place of this process. It returns only if it cannot.
func Boot() error {
	if err := mountKernelFilesystems(); err != nil {
		return err
	}
	cmdline, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return err
	}
	args := strings.Fields(string(cmdline))
	modules, err := openModules(os.DirFS(ModuleDir), insertModule)
	if err != nil {
		return err
	}
	// These load while the disk controllers look for their disks.
	filesystems := make(chan error, 1)
	go func() { filesystems <- modules.load(Filesystems()...) }()
	device, err := waitForMedium(argValue(args, IDArg), modules)
	if err != nil {
		return err
	}
	if err := <-filesystems; err != nil {
		return err
	}
	if err := mountMedium(device, slices.Contains(args, ToRAMArg)); err != nil {
		return err
	}
	if err := stackLayers(); err != nil {
		return err
	}
	return switchRoot()
}

func argValue(args []string, name string) (value string) {
	for _, arg := range args {
		if v, ok := strings.CutPrefix(arg, name+"="); ok {
			value = v
		}
	}
	return value
}

// Fail reports err and starts the machine again, as nobody may be there to do so.
func Fail(err error) {
	const pause = time.Minute
	sayf("%v", err)
	sayf("restarting in %v", pause)
	time.Sleep(pause)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

// sayf prints through the kernel's log, which reaches every console, at a level
// that "quiet" lets through.
func sayf(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		line = "routerd-init: " + strings.TrimSuffix(line, "\n") + "\n"
		// The kernel limits the rate of each open file, not of the device.
		kmsg, err := os.OpenFile("/dev/kmsg", os.O_WRONLY, 0)
		if err != nil {
			fmt.Fprint(os.Stderr, line)
			continue
		}
		fmt.Fprint(kmsg, "<2>"+line)
		_ = kmsg.Close()
	}
}
