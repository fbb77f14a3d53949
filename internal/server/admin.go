package server

import (
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/internal/monitor"
	"github.com/routerd-iso/routerd-iso/internal/page"
)

// Admin answers the operator and Prometheus. It changes nothing, and has no login.
func (s *Server) Admin() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.showPage)
	mux.Handle("GET /assets/", page.Assets())
	mux.HandleFunc("GET /api/nodes", s.listNodes)
	mux.HandleFunc("GET /api/nodes/{name}", s.showNode)
	mux.Handle("GET /metrics", s.metrics())
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Security-Policy", page.Policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, req)
	})
}

func (s *Server) view(ctx context.Context) (monitor.Fleet, error) {
	s.viewing.Lock()
	defer s.viewing.Unlock()
	fleet, _ := s.fleet.current()
	latest, err := s.reader.Latest(ctx)
	return monitor.Sum(monitor.Nodes(fleet, latest, s.now())), err
}

// detail returns nil for a name outside the fleet.
func (s *Server) detail(ctx context.Context, name string) (*monitor.Detail, error) {
	fleet, _ := s.fleet.current()
	member := fleet.Find(name)
	if member == nil {
		return nil, nil
	}
	latest, history, err := s.reader.Node(ctx, name)
	return new(monitor.Describe(member, latest, s.now()).WithHistory(history)), err
}

func (s *Server) showPage(w http.ResponseWriter, req *http.Request) {
	folder, _ := filepath.Abs(s.opts.Dir)
	p := page.Page{Name: filepath.Base(folder), Now: s.now(), Query: page.ParseQuery(req.URL.Query())}
	_, p.Outdated = s.fleet.current()
	var err error
	if p.Query.Node != "" {
		p.Node, err = s.detail(req.Context(), p.Query.Node)
	} else {
		p.Fleet, err = s.view(req.Context())
	}
	if err == nil {
		err = p.Send(w)
	}
	if err != nil {
		s.fault(w, err)
	}
}

func (s *Server) listNodes(w http.ResponseWriter, req *http.Request) {
	fleet, err := s.view(req.Context())
	s.sendJSON(w, fleet, err)
}

func (s *Server) showNode(w http.ResponseWriter, req *http.Request) {
	detail, err := s.detail(req.Context(), req.PathValue("name"))
	if detail == nil {
		http.Error(w, "the fleet has no node of that name", http.StatusNotFound)
		return
	}
	s.sendJSON(w, detail, err)
}

func (s *Server) sendJSON(w http.ResponseWriter, document any, err error) {
	if err != nil {
		s.fault(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(document) // Only the reader's going away can fail it.
}
