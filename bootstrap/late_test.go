package bootstrap

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/cloudconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/source/sourcetest"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

const stopped = "systemctl stop routerd.service"

// lateServer serves these files once it is up.
func lateServer(t *testing.T, content files) (*outage, string) {
	t.Helper()
	server := &outage{next: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, content[r.URL.Path]) })}
	return server, serve(t, server.ServeHTTP)
}

// reportURL records the summary of each status that is posted to it.
func (m *machine) reportURL() string {
	return serve(m.t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s, _ := status.Parse(body)
		m.record("posted " + s.Summary())
	})
}

// awaitReport waits until both report_url and the console have been told a verdict.
func (m *machine) awaitReport(summary string) {
	m.t.Helper()
	m.await(func() bool {
		return slices.Contains(m.history(), "posted "+summary) && strings.Contains(m.read("/dev/ttyS0"), summary)
	})
}

func TestHangingScriptHoldsUpNothing(t *testing.T) {
	m := newMachine(t)
	m.Limits.Scripts = time.Hour
	release, end := context.WithCancel(t.Context())
	defer end()
	m.RunCommand = func(context.Context, cloudconfig.Command) error { m.record("script"); <-release.Done(); return nil }
	m.Failing = func(context.Context, string) bool { m.record("check"); return false }
	server, url := lateServer(t, files{"/": routerYAML})
	m.embed(files{"user-data": named + "runcmd: [sleep infinity]\nrouterd: {config_url: " + url + "}\n"})
	m.start()
	m.await(func() bool { return slices.Contains(m.history(), "script") && slices.Contains(m.history(), "check") })

	server.up.Store(true)
	if s := m.awaitStatus(func(s status.Status) bool { return s.Config.Source == status.FromURL }); s.Finished {
		t.Error("the report has not waited for the script")
	}
	end()
	wantVerdict(t, m.awaitStatus(isOK), "result=ok hostname=rt07 provider=nocloud config=url")
}

func TestScriptThatFailsLateIsReported(t *testing.T) {
	m := newMachine(t)
	m.Limits.Scripts = 0
	release, end := context.WithCancel(t.Context())
	defer end()
	m.RunCommand = func(context.Context, cloudconfig.Command) error { <-release.Done(); return io.ErrUnexpectedEOF }
	m.embed(files{"user-data": named + "runcmd: [sleep infinity]\nrouterd: {report_url: " + m.reportURL() + "}\n"})
	wantVerdict(t, m.boot(), "result=ok hostname=rt07 provider=nocloud config=default", "scripts_running")

	end()
	const verdict = "result=degraded hostname=rt07 provider=nocloud config=default problems=command_failed"
	m.awaitReport(verdict)
	wantVerdict(t, m.awaitStatus(func(s status.Status) bool { return s.Result == status.Degraded }), verdict)
}

func TestAzureThatNeverHearsReadyIsReported(t *testing.T) {
	m := newMachine(t)
	cloud := sourcetest.Azure(sourcetest.Instance{Hostname: "rt07", UserData: "#cloud-config\nrouterd: {report_url: " + m.reportURL() + "}\n"})
	wire := &outage{next: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })}
	mux := http.NewServeMux()
	mux.Handle("/machine", wire)
	mux.Handle("/", cloud)
	m.runOn(cloud, mux)
	wantVerdict(t, m.boot(), "result=ok hostname=rt07 provider=azure config=default", "azure_ready_pending")

	wire.up.Store(true)
	m.awaitReport("result=degraded hostname=rt07 provider=azure config=default problems=azure_ready_failed")
}

func TestAzureIsTriedForAsLongAsInsistSays(t *testing.T) {
	m := newMachine(t)
	m.Limits.Insist = time.Millisecond
	cloud := sourcetest.Azure(sourcetest.Instance{Hostname: "rt07"})
	m.runOn(cloud, &outage{next: cloud, prefix: "/machine"})
	m.start()
	m.awaitStatus(func(s status.Status) bool { return s.Problems.Has("azure_ready_failed") })
}

func TestANodeOutwaitsAzure(t *testing.T) {
	t.Parallel()
	limits := nodeLimits()
	if limits.Insist < 5*time.Minute {
		t.Errorf("the wire server may be down for minutes, and is given %v", limits.Insist)
	}
	if limits.Seed != 0 {
		t.Errorf("%v replaces the time that each metadata service needs", limits.Seed)
	}
}

func TestOutageUnderTheImagesDefault(t *testing.T) {
	m := newMachine(t)
	server, url := lateServer(t, files{"/": routerYAML})
	var scripts atomic.Int32
	m.RunCommand = func(_ context.Context, c cloudconfig.Command) error {
		if c.Args[0] != "apt-get" {
			scripts.Add(1)
		} else if slices.Contains(c.Args, "install") && !server.up.Load() {
			return io.ErrUnexpectedEOF
		}
		return nil
	}
	m.put(files{imageinfo.NodeDefaultConfig: routerYAML + "# default\n"})
	m.embed(files{
		"user-data":      named + "packages: [a]\nruncmd: [b]\nrouterd: {config_url: " + url + ", report_url: " + m.reportURL() + "}\n",
		"network-config": fmt.Sprintf(staticNetwork, "192.0.2.7/24"),
	})
	wantVerdict(t, m.boot(), "result=degraded hostname=rt07 provider=nocloud config=default problems=package_failed,fetch_failed")

	server.up.Store(true)
	m.awaitReport("result=ok hostname=rt07 provider=nocloud config=url")
	m.wantOrder("start routerd beside [70-routerd-bootstrap-000.network]", "systemctl reload systemd-networkd.service", "apply")
	if scripts.Load() != 1 {
		t.Errorf("runcmd ran %d times", scripts.Load())
	}
}

func TestLateSeedRestartsRouterdOnlyForWhatConcernsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		userData, network string
		restarts          bool
	}{
		"a password":      {userData: "password: $6$salt$hash\n"},
		"an IPv6 address": {network: fmt.Sprintf(staticNetwork, "'2001:db8::7/64'"), restarts: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			server, url := lateServer(t, files{"/user-data": named + c.userData + "routerd: {report_url: " + m.reportURL() + "}\n", "/network-config": c.network})
			m.embed(files{"user-data": named, "meta-data": "seedfrom: " + url})
			wantVerdict(t, m.boot(), "result=degraded hostname=rt07 provider=nocloud config=default problems=metadata_unavailable")

			server.up.Store(true)
			const verdict = "result=ok hostname=rt07 provider=nocloud config=default"
			m.awaitReport(verdict)
			wantVerdict(t, m.awaitStatus(isOK), verdict, "user_data_late")
			if slices.Contains(m.history(), stopped) != c.restarts || slices.Contains(m.profiles(), "70-routerd-bootstrap-000.network") != c.restarts {
				t.Errorf("profiles %v after %q", m.profiles(), m.history())
			}
		})
	}
}

func TestLateSeedRunsItsCommandsBeforeItFetches(t *testing.T) {
	m := newMachine(t)
	config := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		m.record("fetch after " + m.read("/etc/ca.pem"))
		fmt.Fprint(w, routerYAML)
	})
	server, url := lateServer(t, files{"/user-data": named + "bootcmd: [a]\nwrite_files: [{path: /etc/ca.pem, content: write_files}]\nrouterd: {config_url: " + config + "}\n"})
	m.put(files{"/proc/cmdline": "ds=nocloud;s=" + url + "/"})
	m.Limits.Seed = 100 * time.Millisecond
	if s := m.boot(); !s.Problems.Has("metadata_unavailable") {
		t.Fatal(s.Text())
	}
	server.up.Store(true)
	wantVerdict(t, m.awaitStatus(isOK), "result=ok hostname=rt07 provider=nocloud config=url")
	m.wantOrder(startedDefault, "user command", "fetch after write_files")
}
