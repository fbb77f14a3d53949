package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// zstdEncoder is shared because making one costs more than a small bundle does.
var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
})

// Encode returns the bundle as an archive. The same bundle always gives the
// same bytes, and Read takes whatever it returns.
func (b *Bundle) Encode(format Format) ([]byte, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	data, err := b.tar()
	if err != nil {
		return nil, err
	}
	if data, err = format.compress(data); err != nil {
		return nil, fmt.Errorf("cannot write the bundle: %w", err)
	}
	if len(data) > MaxSize {
		return nil, tooLarge("it", MaxSize)
	}
	return data, nil
}

type entry struct {
	name  string
	data  []byte
	isDir bool
}

func (b *Bundle) entries() ([]entry, error) {
	metadata, err := b.Metadata.encode()
	if err != nil {
		return nil, err
	}
	entries := []entry{{name: MetadataName, data: metadata}, {name: ConfigName, data: b.Config}}
	listed := map[string]bool{".": true}
	var addDir func(dir string)
	addDir = func(dir string) {
		if !listed[dir] {
			listed[dir] = true
			addDir(path.Dir(dir))
			entries = append(entries, entry{name: dir + "/", isDir: true})
		}
	}
	secrets := slices.Clone(b.Secrets)
	sortSecrets(secrets)
	for _, secret := range secrets {
		name := SecretsDir + "/" + secret.Name
		addDir(path.Dir(name))
		entries = append(entries, entry{name: name, data: secret.Data})
	}
	if len(entries) > maxEntries {
		return nil, tooManyEntries()
	}
	return entries, nil
}

func (b *Bundle) tar() ([]byte, error) {
	entries, err := b.entries()
	if err != nil {
		return nil, err
	}
	stamp := time.Unix(max(b.Metadata.Created.Unix(), 0), 0)
	buf := bytes.NewBuffer(make([]byte, 0, len(b.Config)+(len(entries)+2)<<10))
	w := tar.NewWriter(buf)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: 0o600, Size: int64(len(e.data)), ModTime: stamp}
		if e.isDir {
			header.Typeflag, header.Mode = tar.TypeDir, 0o700
		}
		if err = w.WriteHeader(header); err == nil {
			_, err = w.Write(e.data)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot add %q to the bundle: %w", e.name, err)
		}
	}
	err = w.Close()
	return buf.Bytes(), err
}

func (f Format) compress(data []byte) ([]byte, error) {
	switch f {
	case Tar:
		return data, nil
	case TarGzip:
		var buf bytes.Buffer
		w := gzip.NewWriter(&buf)
		w.ModTime = time.Unix(0, 0)
		_, err := w.Write(data)
		err = errors.Join(err, w.Close())
		return buf.Bytes(), err
	case TarZstd:
		enc, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return enc.EncodeAll(data, nil), nil
	default:
		return nil, fmt.Errorf("%q is not an archive format", f)
	}
}
