// Package proc runs the host's programs so that they end with this process, and
// so that a failure quotes what they said.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// Find returns the path of a program, which may be in an sbin directory that a
// plain user's PATH leaves out.
func Find(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot find the program %s; 'routerd-iso doctor' says how to install it", name)
}

// Command prepares a program. Its environment is fixed, so that the caller's
// locale, time zone and proxy cannot reach what it writes.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	path, err := Find(name)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Args[0], cmd.Err = name, err
	cmd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C.UTF-8", "TZ=UTC"}
	platform.Tether(cmd)
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Error is a program's failure.
type Error struct {
	Program string
	// Stderr is the end of what it printed.
	Stderr string
	Err    error
}

func (e *Error) Error() string {
	lines := strings.Split(strings.TrimSpace(e.Stderr), "\n")
	lines = lines[max(0, len(lines)-15):]
	if len(lines) == 1 {
		return strings.TrimSuffix(fmt.Sprintf("%s failed (%v): %s", e.Program, e.Err, lines[0]), ": ")
	}
	return fmt.Sprintf("%s failed (%v):\n  %s", e.Program, e.Err, strings.Join(lines, "\n  "))
}

func (e *Error) Unwrap() error { return e.Err }

// Run runs cmd to its end.
func Run(cmd *exec.Cmd) error {
	wait, err := start(cmd)
	if err != nil {
		return err
	}
	return wait()
}

// Output runs cmd and returns its standard output, even if it fails.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var out bytes.Buffer
	cmd.Stdout = &out
	err := Run(cmd)
	return out.Bytes(), err
}

// Read runs cmd and hands its standard output to read.
func Read(cmd *exec.Cmd, read func(io.Reader) error) error {
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	widen(stdout)
	wait, err := start(cmd)
	if err != nil {
		return err
	}
	src := &watchedReader{Reader: stdout}
	if err := read(src); err != nil && !src.ended {
		_ = cmd.Cancel()
		_ = wait()
		return err
	} else if err != nil {
		// The stream stopped short, and the program knows why.
		return cmp.Or(wait(), err)
	}
	_, _ = io.Copy(io.Discard, stdout)
	return wait()
}

// Feed runs cmd with what write writes as its standard input.
func Feed(cmd *exec.Cmd, write func(io.Writer) error) error {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	widen(stdin)
	wait, err := start(cmd)
	if err != nil {
		return err
	}
	dst := &watchedWriter{Writer: stdin}
	if err = write(dst); err != nil && !dst.broken {
		_ = cmd.Cancel()
		_ = wait()
		return err
	}
	_ = stdin.Close()
	if waitErr := wait(); waitErr != nil || !dst.broken {
		return waitErr
	}
	return err
}

func widen(pipe io.Closer) {
	if f, ok := pipe.(syscall.Conn); ok {
		if raw, err := f.SyscallConn(); err == nil {
			_ = raw.Control(platform.WidenPipe)
		}
	}
}

func start(cmd *exec.Cmd) (wait func() error, err error) {
	stderr := &tail{}
	if cmd.Stderr != nil {
		cmd.Stderr = io.MultiWriter(cmd.Stderr, stderr)
	} else {
		cmd.Stderr = stderr
	}
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", cmd.Args[0], err)
	}
	return func() error {
		if err := cmd.Wait(); err != nil {
			return &Error{Program: filepath.Base(cmd.Args[0]), Stderr: string(stderr.data), Err: err}
		}
		return nil
	}, nil
}

// tail keeps the last bytes written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 16 << 10
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-keep):]
	return len(p), nil
}

type watchedReader struct {
	io.Reader
	ended bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.ended = r.ended || err != nil
	return n, err
}

type watchedWriter struct {
	io.Writer
	broken bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.broken = w.broken || err != nil
	return n, err
}
