package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// hasOutput reports whether a file has that size and content, and is as private as it must be.
// The operator may open a private file to its group, as a web server may need.
func hasOutput(target string, size int, mode fs.FileMode, isRight func([]byte) bool) bool {
	// To open a FIFO would otherwise wait for ever.
	f, err := os.OpenFile(target, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(size) || platform.HasModes && mode == private && info.Mode()&0o007 != 0 {
		return false
	}
	buffer := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	if len(*buffer) < size {
		*buffer = make([]byte, size)
	}
	data, hole := (*buffer)[:size], 0
	// To read a seed's hole would fill the page cache with zeros.
	if size > len(systemArea) {
		hole = min(platform.LeadingHole(f), size)
		clear(data[:hole])
	}
	_, err = f.ReadAt(data[hole:], int64(hole))
	return err == nil && isRight(data)
}

// systemArea is the zeros that start an ISO. They are most of a seed, so they are hashed only once.
var (
	systemArea       = string(make([]byte, 32<<10))
	hashedSystemArea = sync.OnceValue(func() hash.Cloner {
		h := sha256.New()
		h.Write([]byte(systemArea))
		return h.(hash.Cloner)
	})
)

func (f file) digest() string {
	if size := len(systemArea); len(f.data) > size && string(f.data[:size]) == systemArea {
		if h, err := hashedSystemArea().Clone(); err == nil {
			h.Write(f.data[size:])
			return hex.EncodeToString(h.Sum(nil))
		}
	}
	return bundle.Digest(f.data)
}
