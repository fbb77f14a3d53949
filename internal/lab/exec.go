package lab

import (
	"context"
	"errors"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// exec runs a command once the node has its verdict.
func (n *node) exec(ctx context.Context, argv []string) (vm.Result, error) {
	machine := n.current()
	if err := n.waitUp(ctx, machine); err != nil {
		return vm.Result{}, err
	}
	result, err := machine.Exec(ctx, argv...)
	wentDown := errors.Is(err, vm.ErrRestarted) || errors.Is(err, vm.ErrStopped) || result.Status == 128+int(syscall.SIGTERM)
	if wentDown && endsBoot(argv) {
		return vm.Result{}, nil
	}
	return result, err
}

// endsBoot recognises the commands whose success is that the node goes down.
// Whether the agent lives to tell their status is a matter of chance.
func endsBoot(argv []string) bool {
	if len(argv) == 2 && path.Base(argv[0]) == "systemctl" {
		argv = argv[1:]
	}
	return len(argv) == 1 && slices.Contains([]string{"reboot", "poweroff"}, path.Base(argv[0]))
}

// waitUp sits out a shutdown, and the first time in each boot, waits for the
// verdict. Later it does not, so that a command can watch a change being tried.
func (n *node) waitUp(ctx context.Context, machine *vm.Machine) error {
	for {
		boot, err := runningBoot(ctx, machine)
		if _, judged := n.judged.Load(boot); judged || err != nil {
			return err
		}
		if boot == "" {
			time.Sleep(time.Second)
			continue
		}
		if _, err := machine.WaitBootstrap(ctx); err != nil {
			return err
		}
		n.judged.Store(boot, true)
	}
}

// runningBoot returns the id of the node's boot, or "" while that is ending.
func runningBoot(ctx context.Context, machine *vm.Machine) (string, error) {
	const script = `test "$(systemctl is-system-running)" != stopping && read -r id </proc/sys/kernel/random/boot_id && echo "$id"`
	result, err := machine.Exec(ctx, "sh", "-c", script)
	if errors.Is(err, vm.ErrRestarted) {
		return "", nil
	}
	return string(result.Stdout), err
}
