package server

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// slowestReader is the rate, in bytes a second, below which a download is given up.
const slowestReader = 4 << 10

var errPrivate = errors.New("only its owner may read it, as it may hold a secret")

func (s *Server) serveFile(w http.ResponseWriter, req *http.Request) {
	f, info, err := s.openFile(req.URL.Path)
	switch {
	case errors.Is(err, errPrivate), errors.Is(err, fs.ErrPermission):
		s.log.printf("cannot serve %.200s: %v", req.URL.Path, err)
		http.Error(w, "the file is not public", http.StatusForbidden)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EIO):
		s.fault(w, err)
	case err != nil:
		http.NotFound(w, req)
	default:
		defer f.Close()
		sendFile(w, req, f, info)
	}
}

// openFile opens a regular file below www/, with no dot name on the way to it.
func (s *Server) openFile(path string) (*os.File, fs.FileInfo, error) {
	if strings.Contains(path, "/.") {
		return nil, nil, fs.ErrNotExist
	}
	// The folder may be made, or replaced, while the server runs.
	www, err := os.OpenRoot(s.www)
	if err != nil {
		return nil, nil, err
	}
	defer www.Close()
	// Opening a named pipe would otherwise wait for a writer.
	f, err := www.OpenFile(strings.TrimPrefix(path, "/"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = s.mayShow(f, info.Mode())
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func (s *Server) mayShow(f *os.File, mode fs.FileMode) error {
	switch {
	case !mode.IsRegular():
		return fs.ErrNotExist
	case !s.opts.ServePrivate && (mode&0o044 == 0 || !platform.HasModes && holdsSecrets(f)):
		return errPrivate
	}
	return nil
}

// holdsSecrets looks into a bundle, for a system on which fleet cannot mark it private.
func holdsSecrets(f *os.File) bool {
	if !strings.HasSuffix(f.Name(), "."+string(bundle.TarZstd)) {
		return false
	}
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, bundle.MaxSize)) // What is cut short is no bundle.
	b, err := bundle.Read(data)
	return err != nil || len(b.Secrets) > 0 || pack.InlineSecret("", b.Config) != nil
}

func sendFile(w http.ResponseWriter, req *http.Request, f *os.File, info fs.FileInfo) {
	h := w.Header()
	h.Set("ETag", `"`+platform.Stamp(info)+`"`)
	h.Set("Cache-Control", "no-cache")
	h.Set("Content-Type", "application/octet-stream")
	h.Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout + time.Duration(info.Size()/slowestReader)*time.Second))
	// There is no Last-Modified, because an order can change twice within its one second.
	http.ServeContent(w, req, "", time.Time{}, f)
}

// fault answers with a status that a node takes as passing.
func (s *Server) fault(w http.ResponseWriter, err error) {
	s.log.printf("%v", err)
	http.Error(w, "the server has a fault, which is in its log", http.StatusServiceUnavailable)
}
