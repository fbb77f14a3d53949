package vm

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	serverAddress = "10.0.2.100"
	// ServerURL is where the guest finds Options.Handler, even on a closed network.
	ServerURL = "http://" + serverAddress
)

// relayCommand joins its standard input and output to a loopback port.
//
// On a closed network QEMU forwards either one connection in all to a socket, or
// each connection to a new process. bash is on every supported host, as netcat
// and socat are not. Either side's closing ends the relay.
func relayCommand(port int) string {
	return fmt.Sprintf(`bash -c 'exec 2>/dev/null; exec 3<>/dev/tcp/127.0.0.1/%d || exit; `+
		`cat <&0 >&3 & up=$!; cat <&3 & down=$!; wait -n; kill $up $down'`, port)
}

// Folder returns a handler that serves the files in dir, and follows no link out of it.
func Folder(dir string) (http.Handler, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the folder %s: %w", dir, pathless(err))
	}
	return http.FileServerFS(root.FS()), nil
}

// server is the host's end of ServerURL.
type server struct {
	http http.Server
	port int

	mu      sync.Mutex
	handler http.Handler
	conns   map[net.Conn]bool
}

func startServer(ctx context.Context, handler http.Handler) (*server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot listen on loopback for the guest's requests: %w", err)
	}
	s := &server{port: listener.Addr().(*net.TCPAddr).Port, handler: handler, conns: map[net.Conn]bool{}}
	s.http = http.Server{Handler: s, ConnState: s.track, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = s.http.Serve(listener) }() // It ends with s.http.Close.
	return s, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	handler := s.handler
	s.mu.Unlock()
	if handler == nil {
		panic(http.ErrAbortHandler)
	}
	handler.ServeHTTP(w, r)
}

func (s *server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateClosed || state == http.StateHijacked {
		delete(s.conns, conn)
	} else {
		s.conns[conn] = true
	}
}

// Serve replaces the handler behind ServerURL. With nil the server is down: open
// connections break, and new ones close without an answer.
func (m *Machine) Serve(handler http.Handler) {
	s := m.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handler = handler; handler == nil {
		for conn := range s.conns {
			conn.Close()
		}
	}
}
