// Package digest names content by its SHA-256.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/internal/fanout"
)

// Sum identifies a file's content.
type Sum struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Reader sums all that r holds.
func Reader(r io.Reader) (Sum, error) {
	h := sha256.New()
	// Hiding r's WriteTo makes CopyBuffer use the large buffer.
	n, err := io.CopyBuffer(h, struct{ io.Reader }{r}, make([]byte, 128<<10))
	return Sum{SHA256: hex.EncodeToString(h.Sum(nil)), Size: n}, err
}

// File sums the file at path.
func File(path string) (Sum, error) {
	f, err := os.Open(path)
	if err != nil {
		return Sum{}, err
	}
	defer f.Close()
	return Reader(f)
}

// Bytes sums data.
func Bytes(data []byte) Sum {
	sum := sha256.Sum256(data)
	return Sum{SHA256: hex.EncodeToString(sum[:]), Size: int64(len(data))}
}

// Key hashes the inputs of a step. They must be plain data, as JSON holds it.
func Key(inputs ...any) string {
	data, err := json.Marshal(inputs)
	if err != nil {
		panic(fmt.Sprintf("a step's inputs are not plain data: %v", err))
	}
	return Bytes(data).SHA256
}

// Parse reads a SHA-256 as people write it: in either case, with or without "sha256:".
func Parse(text string) (string, bool) {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:")
	raw, err := hex.DecodeString(text)
	return text, err == nil && len(raw) == sha256.Size
}

// Tee sums what write writes on its way to w.
func Tee(w io.Writer, write func(io.Writer) error) (Sum, error) {
	h, size := sha256.New(), new(counter)
	err := write(fanout.Writer{Output: w, Sum: io.MultiWriter(h, size)})
	return Sum{SHA256: hex.EncodeToString(h.Sum(nil)), Size: int64(*size)}, err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
