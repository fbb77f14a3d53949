package server

import (
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/report"
	"github.com/routerd-iso/routerd-iso/internal/roster"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// tap remembers the headers of the last request that passed.
type tap struct{ header []string }

func (t *tap) RoundTrip(req *http.Request) (*http.Response, error) {
	t.header = nil
	for name := range req.Header {
		t.header = append(t.header, name, req.Header.Get(name))
	}
	return http.DefaultTransport.RoundTrip(req)
}

func TestARefusedReportChangesNothing(t *testing.T) {
	n, recorded := servertest.NewNode("rt07"), new(tap)
	s, good := newSite(t, n), string(n.Status.JSON())
	testenv.Must(t, n.Sender.Post(t.Context(), web.Client{Transport: recorded}, s.public+"/report", n.Key, []byte(good)))
	n.Degrade("routerd_failed", "routerd keeps exiting")
	s.report(n)
	s.pass(time.Second)
	before := s.get(s.admin + "/api/nodes/rt07").body
	padded := good + strings.Repeat(" ", report.MaxSize)
	for name, c := range map[string]struct {
		body   io.Reader
		header []string
		want   report.Refusal
	}{
		"replayed":           {strings.NewReader(good), recorded.header, report.Replayed},
		"altered":            {strings.NewReader(good + " "), recorded.header, report.Forged},
		"garbled signature":  {strings.NewReader(good), []string{"Routerd-Signature", "%"}, report.Forged},
		"unsigned":           {strings.NewReader(good), nil, report.Unsigned},
		"other name":         {strings.NewReader(strings.Replace(good, `"rt07"`, `"rt07.\u001b[2J"`, 1)), nil, report.Stranger},
		"cut":                {strings.NewReader(good[:len(good)/2]), recorded.header, report.Cut},
		"empty":              {strings.NewReader(""), nil, report.Cut},
		"not JSON":           {strings.NewReader("result=ok"), nil, report.Malformed},
		"later version":      {strings.NewReader(strings.Replace(good, `"version": 1`, `"version": 2`, 1)), nil, report.Malformed},
		"no such result":     {strings.NewReader(strings.Replace(good, `"ok"`, `"great"`, 1)), nil, report.Malformed},
		"oversize":           {strings.NewReader(padded), nil, report.Oversize},
		"oversize in chunks": {io.MultiReader(strings.NewReader(padded)), nil, report.Oversize},
	} {
		if got := s.ask(http.MethodPost, s.public+"/report", c.body, c.header...); got.status/100 != 4 || got.body != c.want.Error()+"\n" {
			t.Errorf("%s: got %d %s, want %v", name, got.status, got.body, c.want)
		}
	}
	impostor := servertest.NewNode("impostor")
	impostor.Status.Hostname = "rt07"
	testenv.WantError(t, impostor.Report(t.Context(), s.public), report.Forged.Error())
	wantText(t, s.hangUpDuring(good), report.Cut.Error())

	if after := s.get(s.admin + "/api/nodes/rt07").body; after != before {
		t.Errorf("the node was\n%s\nand is\n%s", before, after)
	}
	wantText(t, s.logged(), `for "rt07": `+report.Forged.Error(), `for "rt07.\x1b[2J": `+report.Stranger.Error())
	wantText(t, s.get(s.admin+"/metrics").body, `reports_total{outcome="forged"} 3`, `reports_total{outcome="accepted"} 2`)
}

// hangUpDuring promises one byte more than the document, and returns the answer.
func (s *site) hangUpDuring(document string) string {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.public, "http://"))
	testenv.Must(s.t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /report HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", len(document)+1, document)
	testenv.Must(s.t, conn.(*net.TCPConn).CloseWrite())
	text, _ := io.ReadAll(conn)
	return string(text)
}

func TestANodeWithNoKnownKeyIsUnverified(t *testing.T) {
	n := servertest.NewNode("edge1")
	key := n.Listed.HostKey
	n.Listed.HostKey = ""
	s := newSite(t, n)
	s.report(n)
	if got := s.node("edge1"); got.Verified || got.HostKey != key {
		t.Errorf("before the fleet lists its key: %+v", got)
	}
	n.Listed.HostKey = key
	servertest.WriteManifest(t, s.dir, n)
	if s.node("edge1").Verified {
		t.Error("listing the key made an unchecked report verified")
	}
	if s.report(n); !s.node("edge1").Verified {
		t.Error("a signed report is unverified")
	}
	n.Listed.HostKey = servertest.NewNode("other").Listed.HostKey
	if servertest.WriteManifest(t, s.dir, n); s.node("edge1").Verified {
		t.Error("a report stays verified by a key that was withdrawn")
	}
}

func TestNodesThatShareAShortNameAreToldApart(t *testing.T) {
	tokyo, osaka, nara := servertest.NewNode("rt1.tokyo"), servertest.NewNode("rt1.osaka"), servertest.NewNode("RT1.nara")
	tokyo.Status.InstanceID, osaka.Listed.HostKey = "from-the-cloud", ""
	osaka.Status.Result = status.Failed
	s := newSite(t, tokyo, osaka, nara)
	s.report(tokyo, osaka)
	s.wantStates("rt1.osaka=failed RT1.nara=unseen rt1.tokyo=ok")
	testenv.WantError(t, servertest.NewNode("rt1.kobe").Report(t.Context(), s.public), report.Ambiguous.Error())
}

func TestTheServerFollowsTheManifest(t *testing.T) {
	old, added := servertest.NewNode("old"), servertest.NewNode("added")
	s := newSite(t, old)
	s.report(old)
	testenv.WantError(t, added.Report(t.Context(), s.public), report.Stranger.Error())
	old.Listed.Order.Version++
	servertest.WriteManifest(t, s.dir, old, added)
	s.report(added)
	s.wantStates("old=behind added=ok")

	testenv.Must(t, os.WriteFile(roster.Path(s.dir), []byte(`{"kind": "routerd-fl`), 0o644))
	s.report(added)
	s.wantStates("old=behind added=ok")
	wantText(t, s.get(s.admin).body, "as it was last read", "it is damaged")
	wantText(t, s.get(s.admin+"/metrics").body, "routerd_fleet_manifest_readable 0")

	servertest.WriteManifest(t, s.dir, added)
	s.wantStates("added=ok")
	testenv.WantError(t, old.Report(t.Context(), s.public), report.Stranger.Error())
	wantText(t, s.get(s.admin+"/metrics").body, "routerd_fleet_manifest_readable 1")
}

func TestAReportThatCannotBeSavedIsNotAcknowledged(t *testing.T) {
	n := servertest.NewNode("rt07")
	s := newSite(t, n)
	s.breakDatabase()
	testenv.WantError(t, n.Report(t.Context(), s.public), "status 503")
	s.wantStates("rt07=unseen")
	wantText(t, s.logged(), "cannot write the database")
	wantText(t, s.get(s.admin+"/metrics").body, `reports_total{outcome="unsaved"} 1`)
}

// breakDatabase makes a write fail at its last step.
func (s *site) breakDatabase() {
	db, err := sql.Open("sqlite", s.opts.Database)
	testenv.Must(s.t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TRIGGER refuse BEFORE INSERT ON latest BEGIN SELECT raise(FAIL, 'no room'); END")
	testenv.Must(s.t, err)
}

func TestTheLogIsBounded(t *testing.T) {
	s, stranger := newSite(t), servertest.NewNode(strings.Repeat("x", 5000))
	for range 2 * linesPerMinute {
		testenv.WantError(t, stranger.Report(t.Context(), s.public), report.Stranger.Error())
	}
	if log := s.logged(); strings.Count(log, "\n") != linesPerMinute+1 || len(log) > 300*linesPerMinute {
		t.Errorf("the log has %d lines and %d bytes", strings.Count(log, "\n"), len(log))
	}
}
