package medium

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
)

// MaxManifestSize bounds a manifest that is read.
const MaxManifestSize = 128 << 20

// Manifest is as much of a medium's manifest as it takes to check the medium.
type Manifest struct {
	ID      string `json:"id"`
	Release string `json:"release"`
	Arch    string `json:"arch"`
	Files   map[string]struct {
		SHA256 string `json:"sha256"`
	} `json:"files"`
}

// Check reads a whole medium, and tells what is wrong with each of its files, or nil.
// Its own error says that there is no manifest to go by.
func Check(files fs.FS, tell func(name string, problem error)) (m Manifest, err error) {
	data, err := ReadSmall(files, imageinfo.MediumManifest, MaxManifestSize)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("its manifest is damaged: %w", err)
	}
	marker, err := ReadSmall(files, Marker(m.ID), 4096)
	tell(imageinfo.MediumManifest, cmp.Or(err, compare(bytes.NewReader(data), strings.TrimSpace(string(marker)))))
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		f, err := files.Open(name)
		if err == nil {
			err = compare(f, m.Files[name].SHA256)
			f.Close()
		}
		tell(name, err)
	}
	return m, nil
}

// Whole is Check for a caller that needs only the first problem.
func Whole(files fs.FS) (Manifest, error) {
	var first error
	m, err := Check(files, func(name string, problem error) {
		if problem != nil && first == nil {
			first = fmt.Errorf("%s is damaged: %w", name, problem)
		}
	})
	return m, cmp.Or(err, first)
}

func compare(r io.Reader, want string) error {
	h := sha256.New()
	if _, err := io.CopyBuffer(h, struct{ io.Reader }{r}, make([]byte, 1<<20)); err != nil {
		return err
	}
	if got := hex.EncodeToString(h.Sum(nil)); got != want {
		return fmt.Errorf("its SHA-256 is %s, not %.64q", got, want)
	}
	return nil
}
