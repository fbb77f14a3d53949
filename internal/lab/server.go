package lab

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/server"
)

// serve starts the fleet's server, with its page on loopback. It returns what answers the nodes at vm.ServerURL.
func (l *Lab) serve(fleet string, notes io.Writer) (http.Handler, error) {
	s, err := server.Open(server.Options{Dir: fleet, ServePrivate: true, Log: notes})
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot show the fleet's page: %w", err)
	}
	admin := &http.Server{Handler: s.Admin(), ReadHeaderTimeout: time.Minute}
	l.closers = append(l.closers, admin)
	go func() { _ = admin.Serve(listener) }() // It ends when it is closed.
	if notes != nil {
		fmt.Fprintf(notes, "the fleet's page is at http://%s/\n", listener.Addr())
	}
	return s.Public(), nil
}

// forwardTo passes the nodes' requests on to a server on loopback. While that is down, they get no answer.
func forwardTo(port int) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", fmt.Sprint("127.0.0.1:", port)
		},
		Transport:    &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
}
