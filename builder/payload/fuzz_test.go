package payload

import (
	"testing"

	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/layer"
)

func FuzzArchiveEntries(f *testing.F) {
	f.Add("./bin/routerd", "bin/routerctl", "routerd", byte(tar.TypeSymlink))
	f.Add("share/a", "share/../../b", "share/a", byte(tar.TypeLink))
	f.Fuzz(func(t *testing.T, first, second, target string, kind byte) {
		var data bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&data, gzip.NoCompression)
		w := tar.NewWriter(zipped)
		// An entry that package tar refuses to write is left out.
		_ = w.WriteHeader(&tar.Header{Name: first, Mode: 0o755})
		_ = w.WriteHeader(&tar.Header{Name: second, Linkname: target, Typeflag: kind})
		_, _ = w.Close(), zipped.Close()
		dir := t.TempDir()
		path := filepath.Join(dir, "archive")
		testenv.Must(t, os.WriteFile(path, data.Bytes(), 0o600))
		_ = unpack(t.Context(), path, dir, layer.NewStream(func(file layer.File) error {
			if !filepath.IsLocal(file.Path) || file.Source != "" && filepath.Dir(file.Source) != dir {
				t.Errorf("%q, from %q, is outside the tree", file.Path, file.Source)
			}
			return nil
		}))
	})
}
