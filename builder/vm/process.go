package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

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
	f, err := platform.MemoryFile()
	if err != nil {
		return "", fmt.Errorf("cannot make a file in memory: %w", err)
	}
	path := fmt.Sprintf("/proc/self/fd/%d", c.pass(f))
	_, err = f.Write(data)
	return path, err
}

// socket returns the descriptor of a stream socket in QEMU, and our end of it.
func (c *command) socket() (int, net.Conn, error) {
	ours, theirs, err := platform.SocketPair()
	if err != nil {
		return 0, nil, fmt.Errorf("cannot make a socket for QEMU: %w", err)
	}
	defer ours.Close()
	conn, err := net.FileConn(ours)
	return c.pass(theirs), conn, err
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

func (c *command) start(b board) (*process, error) {
	p := &process{done: make(chan struct{})}
	var stderr bytes.Buffer
	p.cmd = exec.CommandContext(context.Background(), b.program, c.args...)
	p.cmd.ExtraFiles, p.cmd.Stderr, p.cmd.WaitDelay = c.files, &stderr, time.Second
	platform.Tether(p.cmd)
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
		return nil, fmt.Errorf("cannot find %s: run 'sudo apt-get install %s'", b.program, b.pkg)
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
