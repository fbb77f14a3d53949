package server

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
)

var screenshots = flag.String("screenshots", "", "write pictures of the page to this `folder`")

// sampleSite has 40 nodes that report, some in trouble, and then as many more as asked that do not.
func sampleSite(t *testing.T, more int) (*site, []*servertest.Node) {
	var nodes []*servertest.Node
	for i := range 40 {
		nodes = append(nodes, servertest.NewNode(fmt.Sprintf("%s-rt%02d", []string{"tokyo", "osaka", "sendai", "naha"}[i%4], i+1)))
	}
	s := newSite(t, append(servertest.NewNodes(more), nodes...)...)
	canary := nodes[6]
	s.report(nodes...)
	s.pass(9 * time.Minute)
	canary.Listed.Order = &fleetdir.Order{Version: 1798243200, ConfigSHA256: servertest.Digest("bad"), Release: "v20270110"}
	canary.Status.Result, canary.Status.Finished, canary.Status.OrderVersion = status.Pending, false, 1798243200
	s.report(canary)
	s.pass(95 * time.Second)
	canary.Status.Finished = true
	canary.Degrade("config_rolled_back", "the new config failed its trial: 192.0.2.1 does not answer a ping")
	nodes[12].Degrade("routerd_unhealthy", "Interface/lan: ens19 is not there")
	nodes[17].Status.Result, nodes[17].Status.Finished = status.Pending, false
	nodes[22].Listed.Order.Release = "v20270214"
	nodes[27].Status.Problems = diag.List{diag.Warningf("link_unaddressed", "the config gives ens20 no address").WithHint("add it to keep_links")}
	nodes[31].Listed.HostKey = ""
	servertest.WriteManifest(t, s.dir, append(servertest.NewNodes(more), nodes...)...)
	for _, n := range nodes[1:] {
		s.report(n)
		s.pass(1300 * time.Millisecond)
	}
	return s, nodes
}

func browser(t *testing.T) string {
	// Ubuntu's name for it.
	if path, err := exec.LookPath("chromium-browser"); err == nil {
		return path
	}
	return testenv.Program(t, "chromium")
}

func chromium(ctx context.Context, t *testing.T, scheme string, args ...string) *exec.Cmd {
	args = append(args, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+t.TempDir(), "--blink-settings=preferredColorScheme="+map[string]string{"dark": "0", "light": "1"}[scheme])
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	cmd := exec.CommandContext(ctx, browser(t), args...)
	// Its helpers must end with it, or they go on writing to the folder.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, 10*time.Second
	return cmd
}

// TestThePageInChromium runs testdata/browser.js, which uses the page in a frame, below a path as behind a proxy.
func TestThePageInChromium(t *testing.T) {
	for scheme, total := range map[string]int{"light": 40, "dark": 10_000} {
		t.Run(fmt.Sprint(scheme, total), func(t *testing.T) {
			if *screenshots != "" {
				takeScreenshots(t, total)
			}
			s, nodes := sampleSite(t, total-40)
			s.report(rudeNode(nodes[1].Listed.Hostname))
			verdict := make(chan string, 1)
			harness := httptest.NewServer(harness(s, verdict))
			defer harness.Close()
			ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
			defer stop()
			ended := make(chan string, 1)
			cmd := chromium(ctx, t, scheme, fmt.Sprintf("%s/browser.html?scheme=%s&total=%d", harness.URL, scheme, total))
			go func() { out, err := cmd.CombinedOutput(); ended <- fmt.Sprintf("%v\n%s", err, out) }()
			select {
			case why := <-ended:
				t.Fatalf("Chromium gave no verdict: %s", why)
			case got := <-verdict:
				if stop(); got != "passed" {
					t.Error(got)
				}
				<-ended
			}
		})
	}
}

func harness(s *site, verdict chan<- string) http.Handler {
	var down atomic.Bool
	mux, admin := http.NewServeMux(), http.StripPrefix("/fleet", s.Admin())
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/fleet/", func(w http.ResponseWriter, req *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		admin.ServeHTTP(w, req)
	})
	mux.HandleFunc("/wait-an-hour", func(http.ResponseWriter, *http.Request) { s.pass(time.Hour) })
	mux.HandleFunc("/go-down", func(http.ResponseWriter, *http.Request) { down.Store(true) })
	mux.HandleFunc("/verdict", func(_ http.ResponseWriter, req *http.Request) {
		text, _ := io.ReadAll(req.Body)
		verdict <- string(text)
	})
	return mux
}

// takeScreenshots makes the manual's picture, and others to look at after a change to the page.
func takeScreenshots(t *testing.T, total int) {
	s, _ := sampleSite(t, total-40)
	var reporting errgroup.Group
	reporting.SetLimit(100)
	for _, n := range servertest.NewNodes(total - 40) {
		reporting.Go(func() error { return n.Report(t.Context(), s.public) })
	}
	testenv.Must(t, reporting.Wait())
	for name, view := range map[string][2]string{"fleet": {"1200,640", ""}, "node": {"1200,760", "?node=sendai-rt07"}, "phone": {"500,900", ""}} {
		for _, scheme := range []string{"light", "dark"} {
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, total, scheme))
			out, err := chromium(t.Context(), t, scheme, "--screenshot="+file, "--hide-scrollbars", "--window-size="+view[0], s.admin+view[1]).CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		}
	}
}
