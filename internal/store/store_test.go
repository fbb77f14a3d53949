package store

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

var start = time.Date(2027, 1, 10, 0, 0, 0, 0, time.UTC)

func create(t *testing.T, path string) *Writer {
	w, err := OpenWriter(path)
	testenv.Must(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

func read(t *testing.T, path, hostname string) (*Record, []*Record) {
	r, err := OpenReader(path)
	testenv.Must(t, err)
	defer r.Close()
	latest, history, err := r.Node(t.Context(), hostname)
	testenv.Must(t, err)
	return latest, history
}

func TestOnlyAChangeEntersTheHistory(t *testing.T) {
	// The name would mean something else in SQLite's URI.
	name := "a?b#c %41.db"
	if runtime.GOOS == "windows" {
		name = name[2:]
	}
	path := filepath.Join(t.TempDir(), name)
	w := create(t, path)
	for minute, r := range []Record{
		{Result: status.OK, UptimeS: 60},
		{Result: status.OK, UptimeS: 120},
		{Result: status.OK, UptimeS: 30},
		{Result: status.Degraded, UptimeS: 90, Problems: diag.List{diag.Errorf("routerd_failed", "it exited 3 times")}},
		{Result: status.Degraded, UptimeS: 150, Problems: diag.List{diag.Errorf("routerd_failed", "it exited 9 times")}},
	} {
		r.Received = start.Add(time.Duration(minute) * time.Minute)
		testenv.Must(t, w.Add("rt07", r))
	}
	latest, history := read(t, path, "rt07")
	if latest.Problems[0].Message != "it exited 9 times" || latest.Received.Minute() != 4 || latest.Since.Minute() != 3 {
		t.Errorf("the latest is %+v", latest)
	}
	if len(history) != 3 || history[0].Rebooted || !history[1].Rebooted || history[1].Received.Minute() != 2 {
		t.Errorf("the history is %s", cmp.Diff(history, nil))
	}
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
}

func TestOneNodesChangesPushOutOnlyItsOwn(t *testing.T) {
	path := Path(t.TempDir())
	w := create(t, path)
	testenv.Must(t, w.Add("calm", Record{Order: 1}))
	for order := range int64(HistoryLimit + 5) {
		testenv.Must(t, w.Add("busy", Record{Order: order}))
	}
	if _, history := read(t, path, "busy"); len(history) != HistoryLimit || history[HistoryLimit-1].Order != 5 {
		t.Errorf("%d changes are kept, back to %+v", len(history), history[len(history)-1])
	}
	if _, history := read(t, path, "calm"); len(history) != 1 {
		t.Errorf("the other node has %d changes", len(history))
	}
}

func TestAFileThatIsNotOursIsLeftAlone(t *testing.T) {
	for statements, reason := range map[string]string{
		"":                                  "not a database",
		"CREATE TABLE invoices (total)":     "it belongs to another program",
		schema + "PRAGMA user_version = 2;": "it has version 2, and this release reads 1",
	} {
		path := Path(t.TempDir())
		if statements == "" {
			testenv.Must(t, os.WriteFile(path, bytes.Repeat([]byte("notes\n"), 1000), 0o644))
		} else {
			db, err := sql.Open("sqlite", path)
			testenv.Must(t, err)
			_, err = db.Exec(statements)
			testenv.Must(t, err)
			testenv.Must(t, db.Close())
		}
		before, _ := os.ReadFile(path)
		_, err := OpenWriter(path)
		testenv.WantError(t, err, path, reason)
		_, err = OpenReader(path)
		testenv.WantError(t, err, path, reason)
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("the file was changed, although %s", reason)
		}
	}
}

// kept is the one report in testdata/formats/reports-1.db.gz.
var kept = Record{
	Received: start, Since: start, SignedBy: []byte("key"), Result: status.Degraded, Finished: true, Order: 1798156800,
	Config: "4f1c", ConfigSource: status.FromURL, Proven: true, Image: status.Image{Release: "v20270110", ID: "9a0b"},
	Problems:  diag.List{diag.Errorf("config_rolled_back", "it failed its trial").WithHint("mend it")},
	Routerd:   status.Routerd{Version: "v1", Phase: "Healthy", Healthy: true, Issues: []string{"DHCPv4Client/wan: waiting"}},
	Addresses: []status.Address{{Link: "ens18", Address: "192.0.2.7/24"}}, UptimeS: 90, HostKey: "ssh-ed25519 AAAA",
}

func TestADatabaseOfVersion1StillOpens(t *testing.T) {
	packed, err := os.ReadFile(testenv.Path(t, "testdata", "formats", "reports-1.db.gz"))
	testenv.Must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	testenv.Must(t, err)
	data, err := io.ReadAll(unpacker)
	testenv.Must(t, err)
	path := Path(t.TempDir())
	testenv.Must(t, os.WriteFile(path, data, 0o644))
	w := create(t, path)
	if latest, _ := read(t, path, "rt07"); !cmp.Equal(latest, &kept) {
		t.Error(cmp.Diff(latest, &kept))
	}
	testenv.Must(t, w.Add("rt07", Record{Result: status.OK, UptimeS: 150}))
	if _, history := read(t, path, "rt07"); len(history) != 2 || history[1].Order != kept.Order {
		t.Errorf("the history is %s", cmp.Diff(history, nil))
	}
}
