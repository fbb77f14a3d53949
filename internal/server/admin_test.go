package server

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/server/servertest"
)

func TestStatesWorstFirst(t *testing.T) {
	var nodes []*servertest.Node
	add := func(name string) *servertest.Node {
		nodes = append(nodes, servertest.NewNode(name))
		return nodes[len(nodes)-1]
	}
	quiet, pinned, _ := add("quiet"), add("pinned"), add("new")
	pinned.Listed.Following, pinned.Listed.Config = fleetdir.Following{}, &fleetdir.Config{SHA256: pinned.Status.Config.SHA256}
	add("ahead").Status.OrderVersion++
	add("released").Status.Image = status.Image{}
	add("warned").Status.Problems = diag.List{diag.Warningf("link_unaddressed", "ens20 is dark")}
	add("order").Listed.Order.Version++
	add("config").Listed.Order.ConfigSHA256 = servertest.Digest("other")
	add("release").Listed.Order.Release = "v20280101"
	add("checking").Status.Result = status.Pending
	add("unfinished").Status.Finished = false
	add("rolled").Degrade("config_rolled_back", "the new config failed its trial")
	add("broken").Status.Result = status.Failed
	s := newSite(t, nodes...)
	s.report(quiet, pinned)
	s.pass(3 * time.Minute)
	if got := s.node("quiet").State; got != monitor.OK {
		t.Errorf("after two missed reports a node is %s", got)
	}
	s.pass(time.Second)
	s.report(nodes[3:]...)
	s.wantStates("broken=failed quiet=silent rolled=degraded new=unseen checking=pending unfinished=pending " +
		"config=behind order=behind release=behind warned=ok ahead=ok pinned=ok released=ok")
	if s.report(quiet); s.node("quiet").State != monitor.OK {
		t.Error("a node that reports again stays silent")
	}
}

// markup would act in a browser, a terminal or a scrape if it were not kept as text.
const markup = `"}<img src=x id=injected>{{.}}\` + "\x1b[2J\u009b\u202e\r\nrouterd_forged 1"

func rudeNode(name string) *servertest.Node {
	n := servertest.NewNode(name)
	n.Degrade(markup, markup+strings.Repeat("W", 5000))
	n.Degrade(markup, "the same code again")
	n.Status.Problems[0].Hint, n.Status.Problems[0].File = markup, markup
	n.Status.Config.SHA256, n.Status.Config.Source, n.Status.Image.Release = markup, markup, markup+strings.Repeat("W", 5000)
	n.Status.Routerd = status.Routerd{Version: markup, Phase: markup, Issues: []string{markup}}
	n.Status.Addresses, n.Status.HostKey = []status.Address{{Link: markup, Address: markup}}, n.Status.HostKey+" "+markup
	return n
}

func TestWhatNodesSendStaysText(t *testing.T) {
	n := rudeNode("rt07")
	n.Listed.HostKey = ""
	s := newSite(t, n, servertest.NewNode("rt08"))
	s.report(n)
	nodes, err := monitor.Read(t.Context(), s.dir, "")
	testenv.Must(t, err)
	nodes[0].Hostname = markup // as a server that is not ours could send it
	var terminal strings.Builder
	testenv.Must(t, monitor.Sum(nodes).Print(&terminal))
	metrics := s.get(s.admin + "/metrics").body
	for where, text := range map[string]string{"terminal": terminal.String(), "metrics": metrics, "JSON": s.get(s.admin + "/api/nodes").body} {
		if !strings.Contains(text, "id=injected") || regexp.MustCompile("[\x1b\r\u009b\u202e]|\nrouterd_forged|W{600}").MatchString(text) {
			t.Errorf("%s:\n%q", where, text)
		}
	}
	promtool(t, metrics, "check", "metrics")
	wantText(t, metrics, `routerd_node_state{node="rt07",state="degraded"} 1`, `routerd_fleet_nodes{state="unseen"} 1`, `routerd_fleet_nodes{state="ok"} 0`)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestTheExampleAlerts(t *testing.T) {
	path := testenv.Path(t, "docs", "examples", "prometheus-alerts.yml")
	promtool(t, "", "check", "rules", "--lint-fatal", path)
	promtool(t, "", "test", "rules", "testdata/alerts.yml")
	n := rudeNode("rt07")
	s := newSite(t, n)
	s.report(n)
	rules, err := os.ReadFile(path)
	testenv.Must(t, err)
	wantText(t, s.get(s.admin+"/metrics").body, regexp.MustCompile(`routerd_\w+`).FindAllString(string(rules), -1)...)
}

func TestSystemdAcceptsTheExampleUnit(t *testing.T) {
	const name = "routerd-iso-serve.service"
	unit, err := os.ReadFile(testenv.Path(t, "docs", "examples", name))
	testenv.Must(t, err)
	// verify wants the program to exist.
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{name: strings.Replace(string(unit), "=routerd-iso ", "=true ", 1)})
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "systemd-analyze"), "verify", "--man=no", dir+"/"+name).CombinedOutput()
	// An unknown setting is only a warning, so any word about the unit counts.
	if err != nil || strings.Contains(string(out), name) {
		t.Errorf("%v\n%s", err, out)
	}
}
