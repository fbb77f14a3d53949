package delta

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

const (
	capacity = 3 << 20
	query    = "signature=SECRET"
)

// site is a web server with an image and its index.
type site struct {
	image, index http.HandlerFunc

	mutex sync.Mutex
	// ranges has the Range header of each request for the image.
	ranges []string
}

func publish(image []byte) *site { return &site{image: file(image), index: file(indexOf(image))} }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.RequestURI() {
	case "/router.iso.chunks?" + query:
		s.index(w, r)
	case "/router.iso?" + query:
		s.mutex.Lock()
		s.ranges = append(s.ranges, r.Header.Get("Range"))
		s.mutex.Unlock()
		s.image(w, r)
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

func (s *site) asked() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.ranges)
}

// download starts the site, and returns a Download from it to a slot of garbage.
func (s *site) download(t *testing.T, have ...[]byte) (Download, *slot) {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	to := &slot{data: noise(99, capacity)}
	d := Download{Retry: web.Retry{Attempts: 3}, URL: server.URL + "/router.iso?" + query, To: to, Capacity: capacity}
	for _, image := range have {
		d.Have = append(d.Have, io.NewSectionReader(bytes.NewReader(image), 0, int64(len(image))))
	}
	return d, to
}

func file(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// unsized ignores ranges and tells no length.
func unsized(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		_, _ = w.Write(data)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func rangeless(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		next(w, r)
	}
}

// lying answers each range with the file's first bytes.
func lying(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			r.Header.Set("Range", "bytes=0-99")
		}
		next(w, r)
	}
}

func tagged(etag string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", etag)
		next(w, r)
	}
}

// inTurn gives each handler one request, and the last all the rest.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var mutex sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		next := handlers[0]
		handlers = handlers[min(1, len(handlers)-1):]
		mutex.Unlock()
		next(w, r)
	}
}

// breaking hangs up after that many bytes of a body.
func breaking(after int, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { next(&brittle{w, after}, r) }
}

type brittle struct {
	http.ResponseWriter
	left int
}

func (b *brittle) Write(p []byte) (int, error) {
	n, err := b.ResponseWriter.Write(p[:min(len(p), b.left)])
	if b.left -= n; b.left == 0 {
		_ = http.NewResponseController(b.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// slot is a disk in memory.
type slot struct {
	data    []byte
	written int64
	// full, if set, is how many bytes can be written.
	full int64
}

func (s *slot) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

func (s *slot) WriteAt(p []byte, offset int64) (int, error) {
	if s.written += int64(len(p)); s.full > 0 && s.written > s.full {
		return 0, errors.New("input/output error")
	}
	return copy(s.data[offset:offset+int64(len(p))], p), nil
}

type readerFunc func(p []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

func flipped(data []byte, places ...int64) []byte {
	data = slices.Clone(data)
	for _, place := range places {
		data[place] ^= 0xff
	}
	return data
}

// wantImage runs d, checks that it brings image, and returns how many bytes it downloaded.
func wantImage(t *testing.T, d Download, image []byte) int {
	t.Helper()
	result, err := d.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got := make([]byte, result.Size)
	if _, err := d.To.ReadAt(got, 0); err != nil || !bytes.Equal(got, image) {
		t.Fatalf("the slot's %d bytes are not the image's %d: %v", result.Size, len(image), err)
	}
	return int(result.Downloaded)
}

func wantDownloaded(t *testing.T, d Download, image []byte, want int) {
	t.Helper()
	if got := wantImage(t, d, image); got != want {
		t.Errorf("downloaded %d bytes, want %d", got, want)
	}
}

func wantFailure(t *testing.T, d Download, reason string) (Result, error) {
	t.Helper()
	result, err := d.Run(t.Context())
	if testenv.WantError(t, err, "cannot download the image: ", reason); err != nil && strings.Contains(err.Error(), "SECRET") {
		t.Errorf("the error repeats the URL: %v", err)
	}
	return result, err
}
