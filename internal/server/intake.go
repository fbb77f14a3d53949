package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/report"
	"github.com/routerd-iso/routerd-iso/internal/store"
)

// The outcomes of a report, besides the refusals.
const accepted, unsaved = "accepted", "unsaved"

var results = []status.Result{status.OK, status.Pending, status.Degraded, status.Failed}

// intake is what taking reports keeps in memory.
type intake struct {
	checker  *report.Checker
	outcomes *prometheus.CounterVec
}

func newIntake() intake {
	in := intake{new(report.Checker), prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "routerd_fleet_reports_total", Help: "Reports that were accepted, could not be saved, or were refused for the reason named.",
	}, []string{"outcome"})}
	// A counter that first appears at 1 shows no increase.
	for _, outcome := range append(report.Refusals(), accepted, unsaved) {
		in.outcomes.WithLabelValues(string(outcome))
	}
	return in
}

func (s *Server) takeReport(w http.ResponseWriter, req *http.Request) {
	hostname, record, err := s.admit(w, req)
	if err == nil {
		err = s.writer.Add(hostname, record)
	}
	outcome := accepted
	if refusal, refused := errors.AsType[report.Refusal](err); refused {
		outcome = string(refusal)
		// Every node meets this one after either side restarts, and answers it by itself.
		if refusal != report.Replayed {
			s.log.printf("refused a report from %s for %.100q: %v", req.RemoteAddr, hostname, refusal)
		}
		refusal.Answer(w)
	} else if err != nil {
		outcome = unsaved
		s.fault(w, err)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
	s.intake.outcomes.WithLabelValues(outcome).Inc()
}

// admit returns the name that a report is for, and its record or a report.Refusal.
func (s *Server) admit(w http.ResponseWriter, req *http.Request) (hostname string, _ store.Record, _ error) {
	document, err := report.Read(w, req)
	if err != nil {
		return "", store.Record{}, err
	}
	said, err := parse(document)
	if err != nil {
		return said.Hostname, store.Record{}, err
	}
	fleet, _ := s.fleet.current()
	member, err := fleet.Author(said)
	if err != nil {
		return said.Hostname, store.Record{}, err
	}
	if member.Key != nil {
		err = s.intake.checker.Check(w.Header(), req.Header, member.Hostname, member.Key, document)
	}
	// The operator may copy this line into the fleet file.
	if _, invalid := report.ParsePublicKey(said.HostKey); invalid != nil || !strings.HasPrefix(said.HostKey, "ssh-ed25519 ") {
		said.HostKey = ""
	}
	return member.Hostname, store.NewRecord(said, s.now(), member.Key), err
}

func parse(document []byte) (status.Status, error) {
	said, err := status.Parse(document)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case syntax != nil && strings.Contains(syntax.Error(), "unexpected end"):
		return said, report.Cut
	case err != nil || !slices.Contains(results, said.Result):
		return said, report.Malformed
	}
	return said, nil
}
