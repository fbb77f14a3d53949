package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// BenchmarkServe prints what 10,000 followers cost serve. It takes five minutes, whatever -benchtime is.
func BenchmarkServe(b *testing.B) {
	dir, nodes := writeFollowers(b, 10_000)
	s := startServe(b, dir)
	proc, err := procfs.NewProc(s.Process.Pid)
	testenv.Must(b, err)
	m := meter{b, s, proc, dir}
	m.steady(nodes, 3)
	if fleet := fleetStatus(b, dir); fleet.Summary[monitor.OK] != len(nodes) || slices.ContainsFunc(fleet.Nodes, func(n monitor.Node) bool { return !n.Verified }) {
		b.Errorf("not every node is ok and verified: %s", fleet.Line())
	}
	for _, v := range m.views() {
		m.cost(v)
	}
	for _, width := range []int{16, 64, 256} {
		m.saturate(nodes, width)
	}
}

// meter measures one server.
type meter struct {
	b      *testing.B
	server served
	proc   procfs.Proc
	dir    string
}

// view is one way to look at the fleet. look returns the CPU time of the program that it ran, if any.
type view struct {
	name string
	look func() time.Duration
}

func (m meter) views() []view {
	get := func(path string) func() time.Duration {
		return func() time.Duration {
			testenv.Must(m.b, web.Client{}.Do(m.b.Context(), web.Request{URL: m.server.admin + path}, func(resp *http.Response) error {
				_, err := io.Copy(io.Discard, resp.Body)
				return err
			}))
			return 0
		}
	}
	status := func(where string) func() time.Duration {
		return func() time.Duration {
			cmd := program(m.b, "status", where)
			testenv.Must(m.b, cmd.Run())
			return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
	}
	return []view{{"the page", get("/")}, {"/metrics", get("/metrics")}, {"status DIR", status(m.dir)}, {"status URL", status(m.server.admin)}}
}

// steady takes every view each 10 s while the nodes visit, and has the manifest read again each minute.
func (m meter) steady(nodes []*follower, minutes int) {
	ended, waits, before := make(chan error, 1), map[string][]time.Duration{}, m.cpu()
	go func() { ended <- visitEachMinute(m.b.Context(), m.server.public, nodes, minutes) }()
	// The first minute fills the database.
	time.Sleep(time.Minute)
	ticks := time.Tick(10 * time.Second)
	for round := range 6 * (minutes - 1) {
		for _, v := range m.views() {
			start := time.Now()
			v.look()
			waits[v.name] = append(waits[v.name], time.Since(start).Round(time.Millisecond))
		}
		if round%6 == 0 {
			testenv.Must(m.b, os.Chtimes(filepath.Join(m.dir, "manifest.json"), time.Now(), time.Now()))
		}
		<-ticks
	}
	if err := <-ended; err != nil {
		m.b.Errorf("the server did not keep up: %v", err)
	}
	m.print("%d nodes for %d minutes: %.0f%% of a core", len(nodes), minutes, 100*(m.cpu()-before).Minutes()/float64(minutes))
	for _, v := range m.views() {
		w := slices.Sorted(slices.Values(waits[v.name]))
		fmt.Printf("%s meanwhile: median %v, slowest of %d %v\n", v.name, w[len(w)/2], len(w), w[len(w)-1])
	}
}

func (m meter) cost(v view) {
	const times = 5
	spent := -m.cpu()
	for range times {
		spent += v.look()
	}
	fmt.Printf("%s: %v of CPU\n", v.name, ((spent + m.cpu()) / times).Round(time.Millisecond))
}

func (m meter) saturate(nodes []*follower, width int) {
	start, before := time.Now(), m.cpu()
	visits, err := visitFlatOut(m.b.Context(), m.server.public, nodes, width, 10*time.Second)
	testenv.Must(m.b, err)
	m.print("%d at once: %.0f polls and reports a second, %.2f ms of the server's CPU for each pair",
		width, visits/time.Since(start).Seconds(), 1000*(m.cpu()-before).Seconds()/visits)
}

func (m meter) cpu() time.Duration {
	stat, err := m.proc.Stat()
	testenv.Must(m.b, err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// print adds the server's peak memory so far, and the host's load.
func (m meter) print(format string, args ...any) {
	status, err := m.proc.NewStatus()
	testenv.Must(m.b, err)
	load, err := os.ReadFile("/proc/loadavg")
	testenv.Must(m.b, err)
	fmt.Printf("%s; peak %d MB; load %.4s\n", fmt.Sprintf(format, args...), status.VmHWM/1e6, load)
}
