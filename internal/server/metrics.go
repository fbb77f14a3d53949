package server

import (
	"context"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/routerd-iso/routerd-iso/internal/monitor"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	fleetNodes    = describe("routerd_fleet_nodes", "Nodes in each state.", "state")
	fleetManifest = describe("routerd_fleet_manifest_readable", "0 while manifest.json cannot be read, and an earlier one is in use.")
	nodeState     = describe("routerd_node_state", "1 for the state that the node is in.", "node", "state")
	nodeInfo      = describe("routerd_node_info", "What the node last said that it runs, and whether it signed that.", "node", "release", "routerd_version", "verified")
	nodeReport    = describe("routerd_node_last_report_timestamp_seconds", "When the node's last report arrived.", "node")
	nodeProblem   = describe("routerd_node_problem", "1 for each error and warning in the node's last report.", "node", "code", "severity")
)

func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(fleetCollector{s}, s.intake.outcomes, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2})
}

// fleetCollector reads the fleet at each scrape, so that a node which has left it leaves no series.
type fleetCollector struct{ *Server }

func (fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{fleetNodes, fleetManifest, nodeState, nodeInfo, nodeReport, nodeProblem} {
		out <- d
	}
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	fleet, err := c.view(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(fleetNodes, err)
		return
	}
	g, readable := gauges(out), 1.0
	if _, outdated := c.fleet.current(); outdated != nil {
		readable = 0
	}
	g.set(fleetManifest, readable)
	for state, count := range fleet.Summary {
		g.set(fleetNodes, float64(count), string(state))
	}
	for _, n := range fleet.Nodes {
		g.node(n)
	}
}

type gauges chan<- prometheus.Metric

// set cannot panic on a label: every one has come through JSON, and so is UTF-8.
func (g gauges) set(d *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
}

func (g gauges) node(n monitor.Node) {
	g.set(nodeState, 1, n.Hostname, string(n.State))
	if n.State == monitor.Unseen {
		return
	}
	g.set(nodeInfo, 1, n.Hostname, n.Running.Release, n.Routerd.Version, strconv.FormatBool(n.Verified))
	g.set(nodeReport, float64(n.LastReport.Unix()), n.Hostname)
	// A series that came twice would fail the whole scrape.
	seen := map[string]bool{}
	for _, p := range n.Problems {
		if !seen[p.Code] {
			seen[p.Code] = true
			g.set(nodeProblem, 1, n.Hostname, p.Code, string(p.Severity))
		}
	}
}
