package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	readTimeout  = 30 * time.Second
	writeTimeout = time.Minute
	// idleTimeout is well below the usual interval, so that a large fleet holds few connections.
	idleTimeout = 5 * time.Second
	// grace is how long the requests in hand may take once the server is told to stop.
	grace = 3 * time.Second
)

// Serve answers on both listeners until ctx ends, which is no error.
func (s *Server) Serve(ctx context.Context, public, admin net.Listener) error {
	if s.secure != nil {
		public = tls.NewListener(public, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			current, _ := s.secure.current()
			return current, nil
		}})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.serve(ctx, public, s.Public()) })
	group.Go(func() error { return s.serve(ctx, admin, s.Admin()) })
	return group.Wait()
}

func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ErrorLog: log.New(s.log, "", 0), MaxHeaderBytes: 32 << 10,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(patience) != nil {
		return server.Close()
	}
	return nil
}

func (o Options) readCertificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", o.CertFile, o.KeyFile, err)
	}
	return &pair, nil
}
