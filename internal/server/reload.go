package server

import (
	"os"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// retryAfter is how long a failure to read unchanged files is believed.
const retryAfter = 5 * time.Second

// reloader holds what was read from some files, and reads them again when they change.
type reloader[T any] struct {
	log   *logger
	read  func() (T, error)
	paths []string

	mu     sync.Mutex
	stamps string
	tried  time.Time
	value  T
	err    error
}

func newReloader[T any](log *logger, read func() (T, error), paths ...string) (r *reloader[T], err error) {
	r = &reloader[T]{log: log, read: read, paths: paths}
	r.stamps = r.stat()
	r.value, err = read()
	return r, err
}

// current returns the last value that could be read and, if that is outdated, why.
func (r *reloader[T]) current() (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stamps := r.stat()
	if stamps == r.stamps && (r.err == nil || time.Since(r.tried) < retryAfter) {
		return r.value, r.err
	}
	value, err := r.read()
	if err == nil {
		r.value = value
	} else if stamps != r.stamps {
		r.log.printf("%v; going on with what was read before", err)
	}
	r.stamps, r.tried, r.err = stamps, time.Now(), err
	return r.value, r.err
}

func (r *reloader[T]) stat() (stamps string) {
	for _, path := range r.paths {
		if info, err := os.Stat(path); err == nil {
			stamps += platform.Stamp(info) + " "
		}
	}
	return stamps
}
