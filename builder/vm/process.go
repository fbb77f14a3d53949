package vm

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const qemuProgram = "qemu-system-x86_64"

// command is a QEMU command line, with the open files that it mentions.
type command struct {
	args  []string
	files []*os.File
}

func (c *command) add(args ...string) { c.args = append(c.args, args...) }

// pass hands f over, and returns the descriptor that it will have in QEMU.
func (c *command) pass(f *os.File) int {
	c.files = append(c.files, f)
	return 2 + len(c.files)
}

// file returns a path at which QEMU finds data.
func (c *command) file(data []byte) (string, error) {
	fd, err := unix.MemfdCreate("routerd-iso", unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("cannot make a file in memory: %w", err)
	}
	f := os.NewFile(uintptr(fd), "memory")
	path := fmt.Sprintf("/proc/self/fd/%d", c.pass(f))
	_, err = f.Write(data)
	return path, err
}

// socket returns the descriptor of a stream socket in QEMU, and our end of it.
func (c *command) socket() (int, net.Conn, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, fmt.Errorf("cannot make a socket for QEMU: %w", err)
	}
	ours := os.NewFile(uintptr(fds[0]), "ours")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	return c.pass(os.NewFile(uintptr(fds[1]), "QEMU's")), conn, err
}

// channel adds a character device, and returns our end of it.
func (c *command) channel(id string) (net.Conn, error) {
	fd, conn, err := c.socket()
	c.add("-chardev", fmt.Sprintf("socket,id=%s,fd=%d", id, fd))
	return conn, err
}

// close lets go of QEMU's ends, so that ours see the end of file when QEMU is gone.
func (c *command) close() {
	for _, f := range c.files {
		f.Close()
	}
}

// process is a running QEMU.
type process struct {
	cmd *exec.Cmd
	// done is closed when the process has ended, and err is set by then.
	done chan struct{}
	err  error
}

func (c *command) start() (*process, error) {
	p := &process{done: make(chan struct{})}
	var stderr bytes.Buffer
	p.cmd = exec.Command(qemuProgram, c.args...)
	p.cmd.ExtraFiles, p.cmd.Stderr, p.cmd.WaitDelay = c.files, &stderr, time.Second
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the starting thread ends, so the thread stays ours.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if started <- err; err != nil {
			return
		}
		if err := p.cmd.Wait(); err != nil && !p.cmd.ProcessState.Success() {
			p.err = fmt.Errorf("QEMU failed (%w): %s", err, strings.TrimSpace(stderr.String()))
		}
		close(p.done)
	}()
	switch err := <-started; {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("cannot find " + qemuProgram + ": run 'sudo apt-get install qemu-system-x86'")
	case err != nil:
		return nil, fmt.Errorf("cannot start QEMU: %w", err)
	}
	return p, nil
}

// kill does not wait for ever, as a broken KVM can hold a process in the kernel.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	select {
	case <-p.done:
	case <-time.After(10 * time.Second):
	}
}
