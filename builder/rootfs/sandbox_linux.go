package rootfs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// sandbox prepares a command that runs as root, or as the root of a user
// namespace, with its own mounts, processes and hostname, and no network.
// With ownUsers, root gets a user namespace too, in which every id stays what it is.
func sandbox(ctx context.Context, ownUsers bool, command ...string) *exec.Cmd {
	if os.Geteuid() != 0 {
		// Ubuntu's AppArmor policy grants user namespaces to mmdebstrap by name.
		// From 25.04 it also confines unshare(1), so perl leaves the network instead.
		leaveNetwork := fmt.Sprintf(`syscall(%d, %d) == 0 or die "unshare: $!\n"; exec @ARGV`, syscall.SYS_UNSHARE, syscall.CLONE_NEWNET)
		return proc.Command(ctx, "mmdebstrap", append([]string{"--unshare-helper", "perl", "-e", leaveNetwork}, command...)...)
	}
	cmd := proc.Command(ctx, command[0], command[1:]...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWNET
	if attr := cmd.SysProcAttr; ownUsers {
		same := []syscall.SysProcIDMap{{Size: 1 << 16}}
		attr.Cloneflags, attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = attr.Cloneflags|syscall.CLONE_NEWUSER, same, same, true
	}
	return cmd
}
