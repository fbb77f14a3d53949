package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// usage is what one command took.
type usage struct {
	seconds, cpuSeconds float64
	// peakMB is the most memory that the process itself held, without its children.
	peakMB float64
	output string
}

// measure runs a command, in the scratch folder unless it names another.
func (b *bench) measure(cmd *exec.Cmd) (usage, error) {
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = cmp.Or(cmd.Dir, b.work), &output, &output
	cmd.WaitDelay = 10 * time.Second
	// No command pays for writing out what the one before it left in memory.
	syscall.Sync()
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return usage{}, err
	}
	done, peak := make(chan struct{}), make(chan float64)
	go func() { peak <- watchMemory(cmd.Process.Pid, done) }()
	err := cmd.Wait()
	seconds := time.Since(start).Seconds()
	close(done)
	used := usage{seconds, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), <-peak, output.String()}
	if err != nil {
		return used, fmt.Errorf("%s failed: %w; it ended with:\n%s", filepath.Base(cmd.Path), err, used.output[max(0, len(used.output)-2000):])
	}
	return used, nil
}

// watchMemory polls, because the figure that wait(2) gives includes the children.
func watchMemory(pid int, done <-chan struct{}) (peakMB float64) {
	for {
		var kiB float64
		if _, err := fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), &kiB); err == nil {
			peakMB = max(peakMB, kiB*1024/1e6)
		}
		select {
		case <-done:
			return peakMB
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// boot measures the time from power-on until the serial console has shown a
// login prompt and every one of the other texts. All images get the same machine.
func (b *bench) boot(ctx context.Context, who contender, iso string, disks []vm.Disk, texts ...string) error {
	return b.timeBoot(ctx, series{who, bootTime}, vm.Options{Image: vm.Disk{Path: b.path(iso)}, Disks: disks}, append(texts, " login: ")...)
}

func (b *bench) timeBoot(ctx context.Context, figure series, opts vm.Options, texts ...string) error {
	opts.Accel = vm.TCG
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	syscall.Sync()
	start := time.Now()
	machine, err := vm.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer machine.PowerCut()
	for _, text := range texts {
		if strings.Contains(machine.Console.Text(), text) {
			continue
		}
		if _, err := machine.Console.Expect(ctx, text); err != nil {
			return fmt.Errorf("%s: %w; it ended with:\n%s", filepath.Base(opts.Image.Path), err, machine.Console.Tail(20))
		}
	}
	b.figures.record(figure.who, figure.what, time.Since(start).Seconds())
	if text := machine.Console.Text(); strings.Contains(text, "Kernel panic") {
		fmt.Printf("    | the kernel crashed, and the figure includes the restart:\n%s\n", text)
	}
	return nil
}

func (b *bench) recordSize(who contender, what quantity, path string) error {
	info, err := os.Stat(path)
	if err == nil {
		b.figures.record(who, what, float64(info.Size())/1e6)
	}
	return err
}

func (b *bench) remove(names ...string) error {
	for _, name := range names {
		if err := os.RemoveAll(b.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func hardware() string {
	return fmt.Sprintf("on %d cores of %s", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"))
}

func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
