//go:build linux

package early

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/internal/bootenv"
)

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
	if seconds := argValue(args, bootenv.TrialArg); seconds != "" {
		if err := bootenv.StartGuard(seconds); err != nil {
			return err
		}
	}
	modules, err := openModules(os.DirFS(ModuleDir), insertModule)
	if err != nil {
		return err
	}
	// These load while the disk controllers look for their disks.
	filesystems := make(chan error, 1)
	go func() { filesystems <- modules.load(Filesystems()...) }()
	place, err := newSearch(os.DirFS("/sys"), os.DirFS("/dev"), args).wait(modules)
	if err != nil {
		return err
	}
	if err = <-filesystems; err == nil {
		err = mountMedium(place, modules, args)
	}
	if err == nil {
		err = stackLayers()
	}
	if err == nil {
		err = switchRoot()
	}
	if place.Slot != "" {
		passOver(place, err)
	}
	return err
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
