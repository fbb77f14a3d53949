package vm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

// Accel is how QEMU runs the guest's code.
type Accel string

// The accelerators. The default is the value of ROUTERD_ISO_ACCEL, else Auto.
const (
	// Auto takes KVM if a trial shows that it works, and otherwise TCG.
	Auto Accel = "auto"
	KVM  Accel = "kvm"
	// TCG is emulation, which works everywhere.
	TCG Accel = "tcg"
)

const (
	accelEnv = "ROUTERD_ISO_ACCEL"
	// probeLimit is ten times what a working KVM needs for the trial.
	probeLimit = 3 * time.Second
)

func (a Accel) defaultCPU(arch string) string {
	if a == KVM {
		return "host"
	}
	return boards[arch].cpu
}

func chooseAccel(ctx context.Context, o Options) (Accel, error) {
	accel := cmp.Or(o.Accel, Accel(os.Getenv(accelEnv)), Auto)
	if err := oneOf("accelerator", accel, Auto, KVM, TCG); err != nil {
		return "", fmt.Errorf("%s: %w", accelEnv, err)
	}
	if accel != Auto {
		return accel, nil
	}
	if cmp.Or(o.Arch, amd64) != runtime.GOARCH {
		return TCG, nil
	}
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		fmt.Fprintf(o.Notes, "using TCG, which is slower than KVM: %v\n", err)
		return TCG, nil
	}
	if device.Close(); o.Arch == arm64 {
		return KVM, nil // The trial guest is a PC's.
	}
	works, err := remembered(func() (bool, error) { return probe(ctx, KVM, probeLimit) })
	if works || err != nil {
		return KVM, err
	}
	fmt.Fprintln(o.Notes, "using TCG: /dev/kvm exists, but a trial guest hangs or fails on it (--accel kvm insists)")
	return TCG, nil
}

// remembered keeps the verdict of a trial until the host restarts.
func remembered(trial func() (bool, error)) (bool, error) {
	dir, dirErr := os.UserCacheDir()
	bootID, idErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if dirErr != nil || idErr != nil {
		return trial()
	}
	path := filepath.Join(dir, "routerd-iso", "kvm-works")
	record := func(works bool) string { return fmt.Sprintf("1 %s %t", bytes.TrimSpace(bootID), works) }
	if saved, _ := os.ReadFile(path); string(saved) == record(true) || string(saved) == record(false) {
		return string(saved) == record(true), nil
	}
	works, err := trial()
	if err == nil && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = outfile.WriteBytes(path, []byte(record(works)), 0o644) // Without it the trial runs again.
	}
	return works, err
}

// probe reports whether a trial guest runs to its end in time.
func probe(ctx context.Context, accel Accel, limit time.Duration) (bool, error) {
	var c command
	defer c.close()
	disk, err := c.file(probeDisk())
	if err != nil {
		return false, err
	}
	c.add("-nodefaults", "-no-user-config", "-display", "none", "-machine", "q35", "-no-reboot",
		"-accel", string(accel), "-cpu", accel.defaultCPU(amd64),
		"-device", "isa-debug-exit,iobase=0xf4", "-drive", "if=virtio,format=raw,readonly=on,file="+disk)
	p, err := c.start(boards[amd64])
	if err != nil {
		return false, err
	}
	defer p.kill()
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode() == probeStatus, nil
	case <-time.After(limit):
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// probeStatus is QEMU's exit status when the trial guest has run to its end.
const probeStatus = 0x2a<<1 | 1

// probeDisk returns a boot sector that counts down and stops the machine. Under
// nested virtualisation KVM may interpret such code instead of running it. The
// firmware then still starts, but this loop does not end in time, nor does Linux boot.
func probeDisk() []byte {
	disk := make([]byte, 1<<20)
	copy(disk, []byte{
		0x66, 0xb9, 0x00, 0x00, 0x00, 0x04, // mov ecx, 1<<26
		0x66, 0x49, // dec ecx
		0x75, 0xfc, // jnz back to dec
		0xb0, 0x2a, // mov al, 0x2a
		0xe6, 0xf4, // out 0xf4, al
		0xf4, // hlt
	})
	copy(disk[510:], "\x55\xaa")
	return disk
}
