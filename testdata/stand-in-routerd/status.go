package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"
)

// reply is every answer of the API. Kind tells which of the other fields it has.
type reply struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Status     status      `json:"status,omitzero"`
	Items      []item      `json:"items,omitempty"`
	Result     applyResult `json:"result,omitzero"`
	Error      failure     `json:"error,omitzero"`
}

type failure struct {
	Message string `json:"message"`
}

type status struct {
	Phase         string             `json:"phase"`
	Generation    int                `json:"generation,omitempty"`
	LastApplyTime time.Time          `json:"lastApplyTime"`
	ResourceCount int                `json:"resourceCount,omitempty"`
	Issues        []issue            `json:"resourcePhaseIssues,omitempty"`
	Controllers   []controllerStatus `json:"controllers"`
}

type issue struct {
	id
	state
}

type item struct {
	id
	Spec   spec  `json:"spec"`
	Status state `json:"status,omitzero"`
}

var (
	// overallPhases runs from the worst.
	overallPhases = []string{"Error", "Pending", "Degraded"}
	// overallPhase holds the phases that make a resource an issue.
	overallPhase = map[string]string{"Error": "Error", "Pending": "Pending", "Acquiring": "Pending", "Down": "Degraded"}
)

func (r *router) statusAPI() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", r.answer(func(*http.Request) (int, reply) {
		return http.StatusOK, reply{Kind: "Status", Status: r.status()}
	}))
	mux.HandleFunc("GET /get", r.answer(r.get))
	return mux
}

func (r *router) answer(handle func(*http.Request) (int, reply)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		code, body := handle(request)
		r.mu.Unlock()
		body.APIVersion = "control.routerd.net/v1alpha1"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(body)
	}
}

// status judges every row, also those of resources that the config no longer has.
func (r *router) status() status {
	s := status{
		Phase: "Healthy", Generation: r.db.Generation, LastApplyTime: r.appliedAt.UTC(), ResourceCount: len(r.config.resources),
		Controllers: slices.SortedFunc(maps.Values(r.controllers), func(a, b controllerStatus) int { return cmp.Compare(a.Name, b.Name) }),
	}
	for _, row := range r.db.Rows {
		if overallPhase[row.State.Phase] != "" {
			s.Issues = append(s.Issues, issue{row.ID, row.State})
		}
	}
	rank := func(i issue) int { return slices.Index(overallPhases, overallPhase[i.Phase]) }
	slices.SortFunc(s.Issues, func(a, b issue) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	if len(s.Issues) > 0 {
		s.Phase = overallPhase[s.Issues[0].Phase]
	}
	return s
}

func (r *router) get(request *http.Request) (int, reply) {
	found := reply{Kind: "GetResult"}
	switch subject := request.FormValue("subject"); subject {
	case "status":
		found.Status = r.status()
	case "", "resources":
		for _, res := range r.config.resources {
			found.Items = append(found.Items, item{res.id, res.spec, r.db.get(res.id).State})
		}
	default:
		return http.StatusBadRequest, reply{Kind: "Error", Error: failure{"the stand-in does not know the subject " + subject}}
	}
	return http.StatusOK, found
}
