package builder

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
)

// sparseWriter leaves holes where a disk image has zeros. The caller sets the file's size.
type sparseWriter struct {
	file   *os.File
	offset int64
}

var zeros [64 << 10]byte

func (s *sparseWriter) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, len(zeros)) {
		if !bytes.Equal(part, zeros[:len(part)]) {
			if _, err := s.file.WriteAt(part, s.offset); err != nil {
				return n, err
			}
		}
		n, s.offset = n+len(part), s.offset+int64(len(part))
	}
	return n, nil
}

// writeSparse makes a file of the work folder.
func writeSparse(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := &sparseWriter{file: f}
	err = write(w)
	return cmp.Or(err, f.Truncate(w.offset), f.Close())
}
