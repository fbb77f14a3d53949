package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
)

// program is routerd-iso in a process of its own, which ends with the test.
func program(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "routerd-iso", args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

type served struct {
	*exec.Cmd
	public, admin string
}

func startServe(t testing.TB, dir string) served {
	s := served{Cmd: program(t, "serve", dir, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")}
	pipe, err := s.StderrPipe()
	testenv.Must(t, err)
	testenv.Must(t, s.Start())
	t.Cleanup(func() { _ = s.Wait() })
	log := bufio.NewReader(pipe)
	if _, err := fmt.Fscanf(log, "nodes: %s\nadmin: %s\n", &s.public, &s.admin); err != nil {
		rest, _ := io.ReadAll(log)
		t.Fatalf("serve did not start: %v: %s", err, rest)
	}
	go func() { _, _ = io.Copy(os.Stderr, log) }()
	s.public, s.admin = strings.TrimSuffix(s.public, "/"), strings.TrimSuffix(s.admin, "/")
	return s
}

func fleetStatus(t testing.TB, where string) (fleet monitor.Fleet) {
	cmd := program(t, "status", where, "--json")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(out, &fleet))
	return fleet
}

func TestNoAcknowledgedReportIsLostToKill9(t *testing.T) {
	t.Parallel()
	dir, nodes := t.TempDir(), servertest.NewNodes(20)
	servertest.WriteManifest(t, dir, nodes...)
	for _, killAfter := range []int64{40, 97, 211} {
		acknowledged := reportUntilKilled(t, startServe(t, dir), nodes, killAfter)
		stored := map[string]int64{}
		for _, n := range fleetStatus(t, dir).Nodes {
			stored[n.Hostname] = n.Running.Order
		}
		for i, n := range nodes {
			if got := stored[n.Listed.Hostname]; got < acknowledged[i] {
				t.Errorf("%s: report %d was acknowledged, and the last one stored is %d", n.Listed.Hostname, acknowledged[i], got)
			}
		}
	}
}

// reportUntilKilled has every node number its reports by their order version, and
// returns the last that each had acknowledged. The kill comes while all are sending.
func reportUntilKilled(t *testing.T, s served, nodes []*servertest.Node, killAfter int64) []int64 {
	var (
		sending sync.WaitGroup
		count   atomic.Int64
	)
	acknowledged := make([]int64, len(nodes))
	for i, n := range nodes {
		sending.Go(func() {
			for n.Status.OrderVersion++; n.Report(t.Context(), s.public) == nil; n.Status.OrderVersion++ {
				if acknowledged[i] = n.Status.OrderVersion; count.Add(1) == killAfter {
					_ = s.Process.Kill()
				}
			}
		})
	}
	if sending.Wait(); count.Load() < killAfter {
		t.Fatalf("the server took only %d reports", count.Load())
	}
	testenv.WantError(t, s.Wait(), "killed")
	return acknowledged
}

func TestStatusChecksAndWatches(t *testing.T) {
	t.Parallel()
	dir, well, canary := t.TempDir(), servertest.NewNode("well"), servertest.NewNode("canary")
	servertest.WriteManifest(t, dir, well, canary)
	s, healed := startServe(t, dir), canary.Status
	canary.Degrade("config_rolled_back", "it failed its trial")
	testenv.Must(t, well.Report(t.Context(), s.public))
	testenv.Must(t, canary.Report(t.Context(), s.public))
	for _, c := range [][3]string{
		{dir, "--check", "not ok: canary (degraded)\n"},
		{s.admin, "--check", "not ok: canary (degraded)\n"},
		{s.public, "--json", "give the address of serve's --admin"},
	} {
		out, err := program(t, "status", c[0], c[1]).CombinedOutput()
		if testenv.WantError(t, err, "exit status 1"); !strings.Contains(string(out), c[2]) {
			t.Errorf("status %s %s printed:\n%s", c[0], c[1], out)
		}
	}

	watch := program(t, "status", dir, "--watch", "--check")
	pipe, err := watch.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, watch.Start())
	screen := bufio.NewReader(pipe)
	_, err = screen.Peek(1)
	testenv.Must(t, err)
	canary.Status = healed
	testenv.Must(t, canary.Report(t.Context(), s.public))
	shown, _ := io.ReadAll(screen)
	testenv.Must(t, watch.Wait())
	if text := string(shown); !strings.Contains(text, "it failed its trial") || !strings.HasSuffix(text, "2 nodes: 2 ok\n") {
		t.Errorf("--watch printed:\n%s", shown)
	}

	testenv.Must(t, s.Process.Signal(syscall.SIGTERM))
	testenv.Must(t, s.Wait())
	if got := fleetStatus(t, dir).Line(); got != "2 nodes: 2 ok" {
		t.Errorf("with the server stopped: %s", got)
	}
}
