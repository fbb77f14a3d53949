package fleet

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

// BenchmarkFleet times the program on 1,000 and 10,000 nodes, each with a key,
// user-data and an address, against a shell loop of cloud-localds.
func BenchmarkFleet(b *testing.B) {
	localds := testenv.Program(b, "cloud-localds")
	s := newSite(b, map[string]string{"1000.yaml": largeFleet(1000), "10000.yaml": largeFleet(10_000), "meta-data": "instance-id: a\n"})
	build := exec.Command("go", "build", "-o", s.path("routerd-iso"), testenv.Path(b, "cmd/routerd-iso"))
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for b.Loop() {
		loop, _ := s.measure("sh", "-ec", `for i in $(seq 1000); do "$0" "$1/$i.iso" common.yaml meta-data; done`, localds, b.TempDir())
		small, _ := s.measure("./routerd-iso", "fleet", "1000.yaml", "-o", b.TempDir())
		large, peak := s.measure("./routerd-iso", "fleet", "10000.yaml", "-o", b.TempDir())
		b.ReportMetric(loop, "s/1000-localds")
		b.ReportMetric(small, "s/1000")
		b.ReportMetric(large, "s/10000")
		b.ReportMetric(loop/small, "x-faster")
		b.ReportMetric(large/small, "x-growth")
		b.ReportMetric(peak, "peak-MB")
	}
}

func (s site) measure(program string, args ...string) (seconds, peakMB float64) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	// What the last command wrote must not be flushed on this one's time.
	syscall.Sync()
	start := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return time.Since(start).Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

func largeFleet(nodes int) string {
	var text strings.Builder
	text.WriteString("defaults: {ssh_key: ops.pub, user_data: common.yaml, gateway: 10.0.0.1}\nnodes:\n")
	for i := range nodes {
		high, low := 1+i/250, 1+i%250
		fmt.Fprintf(&text, "  - {hostname: rt%d, vmid: %d, mac: \"bc:24:11:00:%02x:%02x\", address: 10.0.%d.%d/16}\n", i, 100+i, high, low, high, low)
	}
	return text.String()
}
