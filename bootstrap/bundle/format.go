package bundle

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Format is the form of a config object. Its value is the usual file extension.
type Format string

// The forms that a node takes.
const (
	Plain   Format = "yaml"
	Tar     Format = "tar"
	TarGzip Format = "tar.gz"
	TarZstd Format = "tar.zst"
)

// maxWindow is the largest zstd window that the zstd program reads unasked.
const maxWindow = 128 << 20

// Sniff tells an object's format by its first 512 bytes. Whatever is no archive
// is Plain.
func Sniff(data []byte) Format {
	switch {
	case hasAt(data, 0, "\x1f\x8b"):
		return TarGzip
	case hasAt(data, 0, "\x28\xb5\x2f\xfd"), hasAt(data, 1, "\x2a\x4d\x18") && data[0]>>4 == 5:
		// The second is a skippable frame, with which pzstd starts.
		return TarZstd
	case hasAt(data, 257, "ustar\x00"), hasAt(data, 257, "ustar  \x00"):
		return Tar
	}
	return Plain
}

// foreignArchive names an archive format that people try and nodes do not read.
func foreignArchive(data []byte) string {
	switch {
	case hasAt(data, 0, "PK\x03\x04"):
		return "zip"
	case hasAt(data, 0, "\xfd7zXZ\x00"):
		return "xz"
	case hasAt(data, 0, "BZh") && hasAt(data, 4, "1AY&SY"):
		return "bzip2"
	case hasAt(data, 0, "7z\xbc\xaf"):
		return "7z"
	}
	return ""
}

func hasAt(data []byte, offset int, magic string) bool {
	return len(data) > offset && bytes.HasPrefix(data[offset:], []byte(magic))
}

func (f Format) decompress(r io.Reader) (io.ReadCloser, error) {
	switch f {
	case TarGzip:
		return gzip.NewReader(r)
	case TarZstd:
		dec, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return dec.IOReadCloser(), nil
	default:
		return io.NopCloser(r), nil
	}
}
