//go:build system

package boottest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
	"github.com/routerd-iso/routerd-iso/internal/lab"
)

// runningLab is a `routerd-iso lab` whose nodes all have their verdict.
type runningLab struct {
	t   *testing.T
	cmd *exec.Cmd
	// dir is the lab's own folder, and log the file with its standard error.
	dir, log string
	// stdin takes the status with which the lab's COMMAND is to exit.
	stdin io.Writer
	nodes []labNode
}

// startLab boots a fleet file from the shared image, with more of lab's flags.
// With "-o", DIR the test can change what the nodes find in DIR/www.
func startLab(t *testing.T, fleetFile string, flags ...string) *runningLab {
	t.Helper()
	return startLabBy(t, slices.Concat([]string{program(t), "lab", fleetFile, "--image", image(t)}, flags)...)
}

// startLabBy takes a command line that becomes `routerd-iso lab`, less its COMMAND.
// When the test ends so does the lab; if it failed, what the nodes know is logged.
func startLabBy(t *testing.T, argv ...string) *runningLab {
	t.Helper()
	testenv.Program(t, "qemu-system-x86_64")
	scratch := t.TempDir()
	l := &runningLab{t: t, log: filepath.Join(scratch, "lab.log")}
	log, err := os.Create(l.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	l.cmd = exec.Command(argv[0], append(argv[1:], "--accel", "tcg", "--", "sh", "-c", `echo "$`+lab.Env+`"; read -r status; exit "${status:-0}"`)...)
	l.cmd.Env, l.cmd.Dir, l.cmd.Stderr = append(labEnv(t), "TMPDIR="+scratch), scratch, log
	stdin, inErr := l.cmd.StdinPipe()
	stdout, outErr := l.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, l.cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.end)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal("the lab did not come up")
	}
	l.dir, l.stdin = strings.TrimSpace(line), stdin
	return l
}

// labEnv puts routerd-iso on the path, as a user's scripts expect.
func labEnv(t *testing.T) []string {
	return append(os.Environ(), "PATH="+filepath.Dir(program(t))+":"+os.Getenv("PATH"))
}

func (l *runningLab) end() {
	if l.t.Failed() {
		l.t.Logf("lab said:\n%s", readFile(l.t, l.log))
		for _, n := range l.nodes {
			const script = "ip -br address; ip route; systemctl --failed --no-legend; journalctl -o short-monotonic -n 80 -u 'routerd*'"
			result := l.try("exec", "--timeout", "30s", n.name, "--", "sh", "-c", script)
			l.t.Logf("%s:\n%s%s", n.name, result.Stdout, result.Stderr)
		}
	}
	_ = l.cmd.Process.Signal(syscall.SIGTERM) // A test may have ended it already.
	_ = l.cmd.Wait()
}

// try runs one of lab's subcommands.
func (l *runningLab) try(args ...string) vm.Result {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program(l.t), append([]string{"lab"}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), lab.Env+"="+l.dir), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() < 0 {
		l.t.Fatalf("%s: %v", cmd, err)
	}
	return vm.Result{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Status: cmd.ProcessState.ExitCode()}
}

// do is try for a subcommand that must succeed, such as "power", "a", "off".
func (l *runningLab) do(args ...string) string {
	l.t.Helper()
	result := l.try(args...)
	if result.Status != 0 {
		l.t.Fatalf("lab %s: exit status %d\n%s%s", strings.Join(args, " "), result.Status, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

// labNode runs scripts through `lab exec`. Its methods are as those of guest.
type labNode struct {
	lab  *runningLab
	name string
}

func (l *runningLab) node(name string) labNode {
	l.nodes = append(l.nodes, labNode{l, name})
	return labNode{l, name}
}

func (n labNode) try(script string) vm.Result {
	n.lab.t.Helper()
	return n.lab.try("exec", n.name, "--", "sh", "-ec", script)
}

func (n labNode) sh(script string) string {
	n.lab.t.Helper()
	return n.lab.do("exec", n.name, "--", "sh", "-ec", script)
}

func (n labNode) want(script, want string) {
	n.lab.t.Helper()
	if r := n.try(script); r.Status != 0 || strings.TrimSpace(string(r.Stdout)) != want {
		n.lab.t.Errorf("%s: %s:\n got %q, exit status %d\nwant %q\n%s", n.name, script, r.Stdout, r.Status, want, r.Stderr)
	}
}

func (n labNode) eventually(script string) {
	n.lab.t.Helper()
	for start := time.Now(); ; time.Sleep(2 * time.Second) {
		if r := n.try(script); r.Status == 0 {
			return
		} else if time.Since(start) > patience {
			n.lab.t.Fatalf("%s: %s: still failing after %v\n%s%s", n.name, script, patience, r.Stdout, r.Stderr)
		}
	}
}

// reboot returns at once; the next script waits for the new verdict.
func (n labNode) reboot() {
	n.lab.t.Helper()
	n.lab.do("exec", n.name, "--", "reboot")
}

func (n labNode) status() status.Status {
	n.lab.t.Helper()
	s, err := status.Parse([]byte(n.sh("routerd-bootstrap status --wait --json")))
	if err != nil {
		n.lab.t.Fatal(err)
	}
	return s
}

func (n labNode) wantOK() status.Status {
	n.lab.t.Helper()
	s := n.status()
	if s.Result != status.OK || s.Hostname != n.name {
		n.lab.t.Fatalf("want result=ok as %s, got:\n%s", n.name, s.JSON())
	}
	return s
}
