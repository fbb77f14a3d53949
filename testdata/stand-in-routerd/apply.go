package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
)

const maxRequest = 1 << 20

type applyRequest struct {
	Candidate string `json:"candidateYaml"`
	Replace   bool   `json:"replace"`
}

type applyResult struct {
	Generation int       `json:"generation"`
	Timestamp  time.Time `json:"timestamp"`
	Phase      string    `json:"phase"`
}

// shapeKinds are those whose change makes routerd start its controllers afresh.
var shapeKinds = []string{
	"DHCPv4Client", "DHCPv4Server", "DHCPv6PrefixDelegation", "DHCPv6Server", "DNSResolver", "DSLiteTunnel", "EventGroup",
	"EventSubscription", "HealthCheck", "MobilityPool", "PPPoESession", "RouterdCluster", "SAMTransportProfile", "WebConsole",
}

func (r *router) controlAPI() http.Handler {
	mux := r.statusAPI()
	mux.HandleFunc("POST /apply", r.answer(func(request *http.Request) (int, reply) {
		next, err := candidate(request)
		if err != nil {
			return http.StatusBadRequest, reply{Kind: "Error", Error: failure{"bad request: " + err.Error()}}
		}
		if err := r.apply(next); err != nil {
			return http.StatusInternalServerError, reply{Kind: "Error", Error: failure{err.Error()}}
		}
		return http.StatusOK, reply{Kind: "ApplyResult", Result: applyResult{r.db.Generation, r.appliedAt.UTC(), "Healthy"}}
	}))
	return mux
}

func candidate(request *http.Request) (*config, error) {
	var asked applyRequest
	if err := json.NewDecoder(http.MaxBytesReader(nil, request.Body, maxRequest)).Decode(&asked); err != nil {
		return nil, err
	}
	next, err := parseConfig("candidate", []byte(asked.Candidate))
	if err != nil || asked.Replace {
		return next, err
	}
	current, err := readConfig(configPath)
	if err != nil {
		return nil, err
	}
	return merge(current, next)
}

// merge adds more's resources to base, each in place of its namesake.
func merge(base, more *config) (*config, error) {
	var merged struct {
		Header header `yaml:",inline"`
		Spec   struct{ Resources []*yaml.Node }
	}
	kept := slices.DeleteFunc(base.resources, func(res resource) bool { return more.has(res.id) })
	for _, res := range append(kept, more.resources...) {
		merged.Spec.Resources = append(merged.Spec.Resources, res.node)
	}
	if err := base.doc.Decode(&merged.Header); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(merged)
	if err != nil {
		return nil, err
	}
	return parseConfig("candidate", text)
}

// apply goes back to the old config if a controller fails. A missing link is no failure.
func (r *router) apply(next *config) error {
	defer r.nudge()
	r.db.Generation++
	if !sameShape(r.config, next) {
		// As in routerd, a client that both configs have stays dead from here on.
		r.stopClients()
		r.record(r.pass(next))
	}
	if err := r.pass(next).err(); err != nil {
		return err
	}
	r.config, r.appliedAt = next, time.Now()
	return r.commit()
}

func sameShape(a, b *config) bool {
	return slices.Equal(shape(a), shape(b))
}

func shape(c *config) (texts []string) {
	for _, res := range c.of(shapeKinds...) {
		texts = append(texts, res.id.String()+content(res.node))
	}
	slices.Sort(texts)
	return texts
}

// content is a node's values, without their layout.
func content(node *yaml.Node) string {
	text := node.Value + "\n"
	for _, child := range node.Content {
		text += content(child)
	}
	return text
}

func (r *router) commit() error {
	text, err := r.config.text()
	if err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(configPath); err == nil {
		mode = info.Mode().Perm()
	}
	r.db.Committed = text
	return errors.Join(atomicfile.Write(configPath, text, mode, atomicfile.Cached), r.db.save())
}
