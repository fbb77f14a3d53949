//go:build linux

package bootenv

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// GuardName is the name under which routerd-init stays behind during a trial. With its
// first character it is spared when systemd shuts down, which may hang too.
const GuardName = "@routerd-trial"

const guardFile = "/run/routerd-live/trial.pid"

// StartGuard starts the process that ends a trial after so many seconds. It runs from
// the initramfs, and so needs nothing of the image that is on trial.
func StartGuard(seconds string) error {
	guard, err := os.StartProcess("/proc/self/exe", []string{GuardName, seconds}, &os.ProcAttr{Files: []*os.File{nil, nil, os.Stderr}})
	if err != nil {
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(guardFile), 0o755), os.WriteFile(guardFile, []byte(strconv.Itoa(guard.Pid)), 0o600))
}

// Guard is that process.
func Guard(seconds string) {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-1000"), 0) // At worst it is an unlikely victim.
	limit, _ := time.ParseDuration(seconds + "s")
	time.Sleep(max(limit, time.Minute))
	// The console or a disk may be what hangs.
	go fmt.Fprintf(os.Stderr, "routerd-init: this image was not proven within %v; going back to the other\n", limit)
	go unix.Sync()
	time.Sleep(5 * time.Second)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

// EndTrial stops the guard of the machine at root, if there is one.
func EndTrial(root string) error {
	text, err := os.ReadFile(filepath.Join(root, guardFile))
	pid, _ := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return nil
	}
	for _, name := range []string{"panic_on_oops", "softlockup_panic", "hung_task_panic", "hardlockup_panic"} {
		_ = os.WriteFile(filepath.Join(root, "proc/sys/kernel", name), []byte("0"), 0) // Not every kernel has each.
	}
	if name, _ := os.ReadFile(filepath.Join(root, "proc", string(text), "cmdline")); bytes.HasPrefix(name, []byte(GuardName)) {
		err = unix.Kill(pid, unix.SIGKILL)
	}
	return cmp.Or(err, os.Remove(filepath.Join(root, guardFile)))
}
