package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/roster"
	"github.com/routerd-iso/routerd-iso/internal/store"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

const maxAnswer = 256 << 20

// ErrNoDatabase is for a fleet's folder that was never served.
var ErrNoDatabase = errors.New("no reports have been collected there")

// Fleet is the document of /api/nodes and of status --json.
type Fleet struct {
	// Summary counts the nodes in every state.
	Summary map[State]int `json:"summary"`
	Nodes   []Node        `json:"nodes"`
}

// Sum counts the nodes.
func Sum(nodes []Node) Fleet {
	f := Fleet{map[State]int{}, list(nodes)}
	for _, state := range States {
		f.Summary[state] = 0
	}
	for _, n := range nodes {
		f.Summary[n.State]++
	}
	return f
}

// IsURL tells a server's address from a folder.
func IsURL(where string) bool { return strings.Contains(where, "://") }

// Read returns every node, worst first. where is a server's admin URL or a fleet's
// folder, which need not be served just now. database, if set, replaces the folder's own.
func Read(ctx context.Context, where, database string) ([]Node, error) {
	if IsURL(where) {
		return ask(ctx, where)
	}
	var (
		fleet     *roster.Roster
		rosterErr error
		reading   sync.WaitGroup
	)
	reading.Go(func() { fleet, rosterErr = roster.Read(where) })
	latest, err := readLatest(ctx, cmp.Or(database, store.Path(where)))
	reading.Wait()
	if err := cmp.Or(rosterErr, err); err != nil {
		return nil, err
	}
	return Nodes(fleet, latest, time.Now()), nil
}

func readLatest(ctx context.Context, database string) (map[string]*store.Record, error) {
	if _, err := os.Stat(database); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot find %s: %w; start 'routerd-iso serve', or give its --db or its admin URL", database, ErrNoDatabase)
	}
	reader, err := store.OpenReader(database)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Latest(ctx)
}

func ask(ctx context.Context, admin string) ([]Node, error) {
	address, err := url.Parse(admin)
	if err != nil {
		return nil, fmt.Errorf("cannot ask the server: %w", web.ErrBadURL)
	}
	// The address may be copied from a browser, or be the document's own.
	address.Path, address.RawQuery, address.Fragment = strings.TrimSuffix(address.Path, "/api/nodes"), "", ""
	address = address.JoinPath("api/nodes")
	var fleet Fleet
	err = web.Client{Timeout: time.Minute}.Do(ctx, web.Request{URL: address.String()}, func(resp *http.Response) error {
		return json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&fleet)
	})
	if _, foreign := errors.AsType[*json.SyntaxError](err); foreign || web.Status(err) == http.StatusNotFound || err == nil && fleet.Nodes == nil {
		err = errors.New("it has no list of nodes; give the address of serve's --admin, not of its --listen")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot ask %s: %w", web.Redact(address.String()), err)
	}
	return fleet.Nodes, nil
}
