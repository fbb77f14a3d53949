package media

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"testing"
)

// exFATFixture holds seedFiles. It is kept because filling an exFAT takes a mount.
func exFATFixture(t testing.TB) []byte {
	t.Helper()
	file, err := os.Open("testdata/exfat.img.gz")
	must(t, err)
	defer file.Close()
	r, err := gzip.NewReader(file)
	must(t, err)
	image, err := io.ReadAll(r)
	must(t, err)
	return image
}

func TestExFAT(t *testing.T) { wantSeed(t, exFATFixture(t), ExFAT) }

// FuzzOpen damages real disks. An input is a list of edits rather than a disk,
// which would be mostly zeros that no reader looks at.
func FuzzOpen(f *testing.F) {
	images := [][]byte{
		isoWith(f, "-R"), isoWith(f, "-J"), fatWith(f, "128"), fatWith(f, "-F 32 34000"), exFATFixture(f),
		extWith(f, "-t ext2 disk 256k"), extWith(f, "-t ext4 -O ^has_journal disk 256k"),
	}
	targets := make([][]int, len(images))
	for i, image := range images {
		spy := &spyReader{image: image, seen: map[int]bool{}}
		readEverything(f, spy)
		targets[i] = spy.offsets
		f.Add(uint8(i), []byte{0, 11, 0xFF, 1, 0, 2})
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		image, offsets := images[int(which)%len(images)], targets[int(which)%len(images)]
		for ; len(edits) >= 3; edits = edits[3:] {
			at := offsets[int(le.Uint16(edits))%len(offsets)]
			defer func(old byte) { image[at] = old }(image[at])
			image[at] = edits[2]
		}
		readEverything(t, bytes.NewReader(image))
	})
}

// spyReader notes the bytes that are read and lie just before one that is in use.
type spyReader struct {
	image   []byte
	seen    map[int]bool
	offsets []int
}

func (s *spyReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := bytes.NewReader(s.image).ReadAt(p, offset)
	for i, at := 0, int(offset); i < n; i, at = i+1, at+1 {
		if near := p[max(i-4, 0):min(i+4, n)]; !s.seen[at] && len(bytes.Trim(near, "\x00 #pading\n")) > 0 {
			s.seen[at], s.offsets = true, append(s.offsets, at)
		}
	}
	return n, err
}

func readEverything(t testing.TB, r io.ReaderAt) {
	fsys, err := Open(r)
	if err != nil {
		return
	}
	_ = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, _ error) error {
		if file, err := fsys.Open(name); err == nil && !entry.IsDir() {
			const limit = 1 << 16
			info, _ := file.Stat()
			if n, err := io.Copy(io.Discard, io.LimitReader(file, limit)); err == nil && n != min(info.Size(), limit) {
				t.Errorf("%s: read %d of %d bytes without an error", name, n, info.Size())
			}
		}
		return nil
	})
}
