package bootstrap

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

func year(n int) time.Time { return time.Date(n, 1, 2, 0, 0, 0, 0, time.UTC) }

func keptTime(disk string) string {
	text, _ := os.ReadFile(filepath.Join(disk, timeFile))
	return strings.TrimSpace(string(text))
}

func TestTheClockAndTheStateDiskCorrectEachOther(t *testing.T) {
	const built, kept = "2020-01-02T00:00:00Z", "2030-01-02T00:00:00Z"
	for name, c := range map[string]struct {
		kept           string
		clock          int
		synced         bool
		setTo, nowKept string
	}{
		"no battery":           {kept, 1970, false, "clock 2030-01-02", kept},
		"a newer image":        {"2010-01-02T00:00:00Z", 1970, false, "clock 2020-01-02", "2010-01-02T00:00:00Z"},
		"a damaged file":       {"20", 1970, false, "clock 2020-01-02", "20"},
		"a clock that is wild": {kept, 2099, false, "", kept},
		"a time server":        {kept, 2031, true, "", "2031-01-02T00:00:00Z"},
		"a file that is wild":  {"2099-01-02T00:00:00Z", 2031, true, "", "2031-01-02T00:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			m, disk := newMachine(t), t.TempDir()
			m.put(files{imageinfo.NodeInfo: `{"format": 1, "built": "` + built + `"}`})
			m.calendar = func() (time.Time, bool) { return year(c.clock), c.synced }
			putFiles(t, disk, files{timeFile: c.kept + "\n"})
			m.attachState("vdc", disk)
			m.boot()
			setTo := ""
			for _, event := range m.history() {
				if strings.HasPrefix(event, "clock ") {
					setTo = event
				}
			}
			if setTo != c.setTo || keptTime(disk) != c.nowKept {
				t.Errorf("got %q and kept %q, want %q and %q", setTo, keptTime(disk), c.setTo, c.nowKept)
			}
		})
	}
}

func TestTheTimeIsSavedFourTimesADay(t *testing.T) {
	r := provenRig(t, "")
	putFiles(t, r.disk, files{timeFile: "2030-01-02T00:00:00Z\n"})
	r.reboot()
	var saved []string
	for range 25 {
		r.clock.Add(int64(time.Hour))
		r.pass(time.Second)
		saved = append(saved, keptTime(r.disk)[8:13])
	}
	if got := strings.Join(slices.Compact(saved), " "); got != "02T00 02T06 02T12 02T18 03T00" {
		t.Errorf("the disk held the days and hours %s", got)
	}
}

const askedChrony = chronyc + " -m online burst 4/8"

// serveAhead serves text over HTTPS, with a certificate that is valid only after chrony has been made to ask so often.
func (m *machine) serveAhead(text string, asks int) (url string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && r.URL.Path != "/user-data" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, text)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	m.t.Cleanup(server.Close)
	m.calendar = func() (time.Time, bool) {
		if strings.Count(strings.Join(m.history(), "\n"), askedChrony) >= asks {
			return server.Certificate().NotBefore.Add(time.Hour), true
		}
		return server.Certificate().NotBefore.Add(-time.Hour), false
	}
	m.trust = &tls.Config{RootCAs: x509.NewCertPool(), Time: func() time.Time { now, _ := m.calendar(); return now }}
	m.trust.RootCAs.AddCert(server.Certificate())
	m.Limits.Clock = time.Millisecond
	m.put(files{chronyc: ""})
	return server.URL
}

func TestHTTPSWaitsForTheClock(t *testing.T) {
	// How often chrony must be made to ask before a time server answers.
	const atOnce, late, never = 1, 3, math.MaxInt
	for name, asks := range map[string]int{"a time server": atOnce, "one that comes late": late, "none": never} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if m.Limits.Fetch = 2 * time.Second; asks != late {
				m.Limits.Retry = time.Minute // The first attempt must do.
			}
			m.embed(files{"user-data": named + withKey + "routerd: {config_url: '" + m.serveAhead(routerYAML, asks) + "'}\n"})
			s := m.boot()
			m.wantOrder(askedChrony)
			if asks == late {
				s = m.awaitStatus(isOK)
			}
			if fetched := s.Config.Source == status.FromURL; fetched != (asks != never) || fetched == strings.Contains(s.Text(), "the node's clock is outside") {
				t.Error(s.Text())
			}
		})
	}
}

func TestEachRetryForASeedMakesChronyAskAgain(t *testing.T) {
	m := newMachine(t)
	m.put(files{"/proc/cmdline": "ds=nocloud;s=" + m.serveAhead(named+withKey, 3) + "/"})
	m.start()
	wantVerdict(t, m.awaitStatus(isOK), "result=ok hostname=rt07 provider=nocloud config=default")
}
