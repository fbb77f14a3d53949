package cloudconfig

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// toolLimit bounds programs such as useradd.
	toolLimit = time.Minute
	// maxOutput is the size past which the output file, which is in RAM, starts over.
	maxOutput  = 4 << 20
	searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Command is one run of a program.
type Command struct {
	Args []string
	// Env is the whole environment.
	Env   []string
	Stdin string
	// Output takes standard output and standard error.
	Output *os.File
}

// Runner runs a command to its end, or until ctx is done.
type Runner func(ctx context.Context, c Command) error

// Exec is the Runner for the machine itself. When ctx ends it kills the
// command's whole process group. It does not wait for what a command leaves
// running in the background.
func Exec(ctx context.Context, c Command) error {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = c.Env, "/", c.Output, c.Output
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd.Run()
}

// runError is the failure of a program, whose output may say more.
type runError struct{ reason string }

func (e *runError) Error() string { return e.reason }

// tool runs one of the system's own programs.
func (s *step) tool(ctx context.Context, stdin string, args ...string) error {
	return s.run(ctx, args[0], toolLimit, Command{Args: args, Stdin: stdin})
}

// run runs c, which messages call name, for at most limit.
func (s *step) run(ctx context.Context, name string, limit time.Duration, c Command) error {
	run := s.Run
	if run == nil {
		if s.path("/") != "/" {
			return errors.New("there is no way to start programs under another root")
		}
		run = Exec
	}
	var err error
	if c.Output, err = s.openOutput(); err != nil {
		return err
	}
	defer func() { _ = c.Output.Close() }()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	go keepSmall(ctx, c.Output)
	_, _ = c.Output.WriteString("--- " + name + "\n")
	c.Env = append(c.Env, "PATH="+searchPath, "HOME=/root", "LANG=C.UTF-8", "INSTANCE_ID="+s.InstanceID)

	var errno syscall.Errno
	switch err := run(ctx, c); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &runError{name + " was stopped at its time limit"}
	case errors.As(err, &errno):
		return errors.New(name + " does not start: " + errno.Error())
	default:
		return &runError{name + " ended with " + err.Error()}
	}
}

func (s *step) openOutput() (*os.File, error) {
	if err := s.makeWorkDir(); err != nil {
		return nil, err
	}
	return os.OpenFile(s.path(outputPath), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (s *step) makeWorkDir() error { return os.MkdirAll(s.path(workDir), 0o700) }

// keepSmall empties f whenever it grows too large. A pipe could cap it exactly,
// but would break the daemons that commands leave behind.
func keepSmall(ctx context.Context, f *os.File) {
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if info, err := f.Stat(); err == nil && info.Size() > maxOutput {
				_ = f.Truncate(0)
			}
		}
	}
}
