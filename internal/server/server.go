// Package server is a fleet's server. Its public side shows www/ and takes
// reports, and its admin side shows what they amount to.
package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/roster"
	"github.com/routerd-iso/routerd-iso/internal/store"
)

// Options says what to serve.
type Options struct {
	// Dir is the folder that fleet wrote.
	Dir string
	// Database, if set, replaces the folder's own.
	Database string
	// CertFile and KeyFile, if set, make Serve speak TLS on the public side.
	CertFile, KeyFile string
	// ServePrivate also shows the files of www/ that only their owner may read.
	// It is for a lab, whose network is closed.
	ServePrivate bool
	// Log, if set, is told of refusals and faults.
	Log io.Writer
}

// Server serves one fleet's folder, and follows the changes to it.
type Server struct {
	opts    Options
	www     string
	log     *logger
	fleet   *reloader[*roster.Roster]
	writer  *store.Writer
	reader  *store.Reader
	intake  intake
	secure  *reloader[*tls.Certificate]
	now     func() time.Time
	viewing sync.Mutex // so that memory holds one view of the whole fleet at a time
}

// Open reads the folder, and opens or creates the database.
func Open(opts Options) (s *Server, err error) {
	opts.Database = cmp.Or(opts.Database, store.Path(opts.Dir))
	s = &Server{opts: opts, www: filepath.Join(opts.Dir, fleetdir.WWW), log: &logger{out: cmp.Or(opts.Log, io.Discard)}, intake: newIntake(), now: time.Now}
	for _, secret := range []string{opts.Database, opts.KeyFile, roster.Path(opts.Dir)} {
		if secret != "" && isInside(s.www, secret) {
			return nil, fmt.Errorf("cannot serve %s: anyone could read %s, which is inside it", s.www, secret)
		}
	}
	s.fleet, err = newReloader(s.log, func() (*roster.Roster, error) { return roster.Read(opts.Dir) }, roster.Path(opts.Dir))
	if err == nil && opts.CertFile != "" {
		s.secure, err = newReloader(s.log, opts.readCertificate, opts.CertFile, opts.KeyFile)
	}
	if err != nil {
		return nil, err
	}
	if s.writer, err = store.OpenWriter(opts.Database); err != nil {
		return nil, err
	}
	if s.reader, err = store.OpenReader(opts.Database); err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	return s, nil
}

// Close closes the database. Later reports are not taken.
func (s *Server) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// Public answers the nodes.
func (s *Server) Public() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", s.serveFile)
	mux.HandleFunc("POST /report", s.takeReport)
	return mux
}

// isInside reports whether path, which need not exist, leads to a place below folder.
func isInside(folder, path string) bool {
	want, err := os.Stat(folder)
	if err != nil {
		return false
	}
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for path, _ = filepath.EvalSymlinks(filepath.Dir(path)); ; path = filepath.Dir(path) {
		if found, err := os.Stat(path); err == nil && os.SameFile(found, want) {
			return true
		} else if path == filepath.Dir(path) {
			return false
		}
	}
}
