package server

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
)

// site is a server on loopback, with a clock that moves only when told.
type site struct {
	*Server
	t             *testing.T
	dir, logFile  string
	public, admin string
	elapsed       atomic.Int64
}

func newSite(t *testing.T, nodes ...*servertest.Node) *site {
	s := &site{t: t, dir: filepath.Join(t.TempDir(), "branches"), logFile: filepath.Join(t.TempDir(), "log")}
	testenv.Must(t, os.Mkdir(s.dir, 0o755))
	servertest.WriteManifest(t, s.dir, nodes...)
	log, err := os.Create(s.logFile)
	testenv.Must(t, err)
	s.Server, err = Open(Options{Dir: s.dir, Log: log})
	testenv.Must(t, err)
	start := time.Now().Truncate(time.Second)
	s.now = func() time.Time { return start.Add(time.Duration(s.elapsed.Load())) }
	public, admin := httptest.NewServer(s.Public()), httptest.NewServer(s.Admin())
	t.Cleanup(func() { public.Close(); admin.Close(); s.Close(); log.Close() })
	s.public, s.admin = public.URL, admin.URL
	return s
}

func (s *site) pass(d time.Duration) { s.elapsed.Add(int64(d)) }

func (s *site) report(nodes ...*servertest.Node) {
	s.t.Helper()
	for _, n := range nodes {
		testenv.Must(s.t, n.Report(s.t.Context(), s.public))
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// ask follows redirects. header is names and values in turn.
func (s *site) ask(method, address string, body io.Reader, header ...string) answer {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, address, body)
	testenv.Must(s.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	testenv.Must(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	testenv.Must(s.t, err)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

func (s *site) get(address string, header ...string) answer {
	s.t.Helper()
	return s.ask(http.MethodGet, address, nil, header...)
}

func (s *site) node(name string) (d monitor.Detail) {
	s.t.Helper()
	testenv.Must(s.t, json.Unmarshal([]byte(s.get(s.admin+"/api/nodes/"+name).body), &d))
	return d
}

// wantStates compares the list with such as "rt2=silent rt1=ok".
func (s *site) wantStates(want string) {
	s.t.Helper()
	nodes, err := monitor.Read(s.t.Context(), s.admin, "")
	testenv.Must(s.t, err)
	var got []string
	for _, n := range nodes {
		got = append(got, n.Hostname+"="+string(n.State))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func (s *site) logged() string {
	text, _ := os.ReadFile(s.logFile)
	return string(text)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}
