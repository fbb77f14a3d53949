package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	controlSocket = "/run/routerd/routerd.sock"
	statusSocket  = "/run/routerd/routerd-status.sock"
	apiPath       = "/api/control.routerd.net/v1alpha1"
)

// router is the running daemon. mu guards all of it.
type router struct {
	mu          sync.Mutex
	config      *config
	db          *database
	appliedAt   time.Time
	controllers map[string]controllerStatus
	clients     map[id]*dhcpClient
	wake        chan struct{}
}

// serve opens the sockets only after the first pass. When it is stopped, it
// leaves its addresses and routes in place.
func serve() error {
	signal.Ignore(syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	r, err := start()
	if err != nil {
		return err
	}
	for path, handler := range map[string]http.Handler{controlSocket: r.controlAPI(), statusSocket: r.statusAPI()} {
		server, err := listen(path, handler)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	r.loop(ctx)
	return nil
}

func start() (*router, error) {
	db, err := openDatabase()
	if err != nil {
		return nil, err
	}
	c, err := startingConfig(db)
	if err != nil {
		return nil, err
	}
	for _, api := range c.of("ControlAPI") {
		if path := api.spec.TokenFrom.File; path != "" {
			if _, err := os.ReadFile(path); err != nil {
				return nil, fmt.Errorf("read token file %q: %w", path, err)
			}
		}
	}
	r := &router{
		config: c, db: db, appliedAt: time.Now(), wake: make(chan struct{}, 1),
		controllers: map[string]controllerStatus{}, clients: map[id]*dhcpClient{},
	}
	db.sweep(c)
	r.record(r.pass(c))
	return r, nil
}

// startingConfig is router.yaml or, if that is invalid, the last config that was applied.
func startingConfig(db *database) (*config, error) {
	c, err := readConfig(configPath)
	if err == nil || db.Committed == nil {
		return c, err
	}
	log.Printf("WARNING: %v; starting from the last generation", err)
	return parseConfig("generation", db.Committed)
}

func listen(path string, handler http.Handler) (*http.Server, error) {
	_ = os.Remove(path)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: http.StripPrefix(apiPath, handler), ReadHeaderTimeout: 5 * time.Second}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	return server, nil
}

// loop tries a failed pass again every second, and repeats a good one seldom.
func (r *router) loop(ctx context.Context) {
	for pause := time.Second; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-time.After(pause):
		}
		r.mu.Lock()
		result := r.pass(r.config)
		r.record(result)
		r.mu.Unlock()
		if pause = 30 * time.Second; result.err() != nil {
			pause = time.Second
		}
	}
}

// nudge asks for a pass soon.
func (r *router) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
