//go:build system

package boottest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/vm"
)

// patience bounds each wait for a guest. It allows for TCG on a busy machine.
const patience = 10 * time.Minute

// guest is a machine whose methods end the test when they fail.
type guest struct {
	*vm.Machine
	t         *testing.T
	poweredOn time.Time
}

// boot powers a guest on, and returns at once. The image defaults to the shared
// one, the accelerator to TCG, and port 22 is forwarded. When the test ends the
// power is cut; if it failed, the console and the bootstrap's journal are logged.
func boot(t *testing.T, opts vm.Options) *guest {
	t.Helper()
	testenv.Program(t, "qemu-system-x86_64")
	if opts.Image.Path == "" {
		opts.Image.Path = image(t)
	}
	opts.Accel = cmp.Or(opts.Accel, vm.TCG)
	// There are as many guests at once as the host has cores. And with two
	// emulated CPUs, the kernel now and then crashes as it patches its own code.
	opts.CPUs = cmp.Or(opts.CPUs, 1)
	if !slices.ContainsFunc(opts.Forwards, func(f vm.Forward) bool { return f.GuestPort == 22 }) {
		opts.Forwards = append(slices.Clone(opts.Forwards), vm.Forward{GuestPort: 22})
	}
	machine, err := vm.Start(context.WithoutCancel(t.Context()), opts)
	if err != nil {
		t.Fatal(err)
	}
	g := &guest{machine, t, time.Now()}
	t.Cleanup(func() {
		if t.Failed() {
			g.logEvidence()
		}
		machine.PowerCut()
	})
	return g
}

func (g *guest) logEvidence() {
	g.t.Logf("the console ended with:\n%s", g.Console.Tail(60))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	const script = "systemctl --failed --no-legend; journalctl -o short-monotonic -n 400 -u 'routerd*' -u ssh | grep -v ' INFO ' | tail -n 80"
	if result, err := g.Exec(ctx, "sh", "-c", script); err == nil {
		g.t.Logf("failed units and journal:\n%s", result.Stdout)
	}
}

// ctx returns the context for one wait.
func (g *guest) ctx() context.Context {
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	g.t.Cleanup(cancel)
	return ctx
}

func (g *guest) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// status waits for the bootstrap to finish, and returns its account.
func (g *guest) status() status.Status {
	g.t.Helper()
	result, err := g.WaitBootstrap(g.ctx())
	g.must(err)
	g.t.Logf("the bootstrap had finished %v after power-on", time.Since(g.poweredOn).Round(time.Second))
	s, err := status.Parse(result.Stdout)
	if err != nil {
		g.t.Fatalf("%v\n%s%s", err, result.Stdout, result.Stderr)
	}
	return s
}

// wantOK is status, for a boot that must end with result=ok under that hostname.
func (g *guest) wantOK(hostname string) status.Status {
	g.t.Helper()
	s := g.status()
	if s.Result != status.OK || s.Hostname != hostname {
		g.t.Fatalf("want result=ok as %s, got:\n%s", hostname, s.JSON())
	}
	return s
}

// try runs a shell script as root, stopping at its first failing command.
func (g *guest) try(script string) vm.Result {
	g.t.Helper()
	result, err := g.Exec(g.ctx(), "sh", "-ec", script)
	g.must(err)
	return result
}

// sh is try for a script that must succeed. It returns the trimmed output.
func (g *guest) sh(script string) string {
	g.t.Helper()
	result := g.try(script)
	if result.Status != 0 {
		g.t.Fatalf("%s: exit status %d\n%s%s", script, result.Status, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

// want checks a script's success and trimmed output, and lets the test go on.
func (g *guest) want(script, want string) {
	g.t.Helper()
	result := g.try(script)
	if got := strings.TrimSpace(string(result.Stdout)); got != want || result.Status != 0 {
		g.t.Errorf("%s:\n got %q, exit status %d\nwant %q\n%s", script, got, result.Status, want, result.Stderr)
	}
}

// eventually repeats a script until it succeeds.
func (g *guest) eventually(script string) {
	g.t.Helper()
	for deadline := time.Now().Add(patience); g.try(script).Status != 0; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			g.t.Fatalf("%s: still failing after %v", script, patience)
		}
	}
}

// expect waits for text on the serial console, and returns what came since the last match.
func (g *guest) expect(text string) string {
	g.t.Helper()
	before, err := g.Console.Expect(g.ctx(), text)
	g.must(err)
	return before
}

// ssh runs a command through the real ssh, and returns its trimmed output. It
// waits for sshd to answer; a refused login is an error with ssh's words in it.
func (g *guest) ssh(key sshKey, user, command string) (string, error) {
	g.t.Helper()
	address, err := g.Forwarded(g.ctx(), 22)
	g.must(err)
	ip, port, err := net.SplitHostPort(address)
	g.must(err)
	for ctx := g.ctx(); ; time.Sleep(time.Second) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, testenv.Program(g.t, "ssh"), "-F", "none", "-i", key.path, "-p", port,
			"-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "ConnectTimeout=15",
			"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", user+"@"+ip, command)
		cmd.Stderr = &stderr
		stdout, err := cmd.Output()
		if err == nil {
			return strings.TrimSpace(string(stdout)), nil
		}
		// ssh notes the host key as soon as it has reached sshd.
		if reached := strings.Contains(stderr.String(), "Permanently added"); reached || ctx.Err() != nil {
			return strings.TrimSpace(string(stdout)), fmt.Errorf("ssh: %w: %s", err, &stderr)
		}
	}
}
