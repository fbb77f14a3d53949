package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

const blockSize = 512

// maxStream allows for the headers and padding around maxUnpacked bytes of files.
const maxStream = maxUnpacked + maxEntries*8*blockSize

// Read reads a config object in any Format. It does not look inside router.yaml.
func Read(data []byte) (*Bundle, error) {
	if len(data) > MaxSize {
		return nil, tooLarge("it", MaxSize)
	}
	if name := foreignArchive(data); name != "" {
		return nil, withHint(invalid("it is in %s format", name), "make a .tar, .tar.gz or .tar.zst with `routerd-iso bundle`")
	}
	format := Sniff(data)
	if format == Plain {
		return checked(&Bundle{Config: data})
	}
	stream, err := format.decompress(bytes.NewReader(data))
	if err != nil {
		return nil, damaged(err)
	}
	defer func() { _ = stream.Close() }()
	a := archive{stream: &io.LimitedReader{R: stream, N: maxStream}, files: map[string][]byte{}, tops: map[string]bool{}}
	if err := a.scan(); err != nil {
		if a.stream.N == 0 {
			return nil, tooMuchUnpacked()
		}
		return nil, err
	}
	return a.bundle()
}

func checked(b *Bundle) (*Bundle, error) {
	sortSecrets(b.Secrets)
	b.Config = fromUTF16(b.Config)
	if err := b.Check(); err != nil {
		return nil, err
	}
	return b, nil
}

// fromUTF16 converts a config that Windows saved as "Unicode". Any other text is
// left as it is, for the check of router.yaml to judge.
func fromUTF16(config []byte) []byte {
	if bytes.IndexByte(config, 0) < 0 {
		return config
	}
	if text, problems := yamldoc.Text(ConfigName, config, yamldoc.Options{MaxSize: MaxConfigSize}); !problems.HasErrors() && text != nil {
		return text
	}
	return config
}

// archive is one pass over a tar stream.
type archive struct {
	stream *io.LimitedReader
	// files holds what may be part of the bundle, once its folder is known.
	files map[string][]byte
	// tops holds the first element of every path.
	tops           map[string]bool
	unpacked, kept int64
}

func (a *archive) scan() error {
	entries := tar.NewReader(a.stream)
	for count := 0; ; count++ {
		before := a.stream.N
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return a.finish(before - a.stream.N)
		case errors.Is(err, tar.ErrInsecurePath):
			// add refuses the entry, and says why.
		case err != nil && count == 0 && !errors.Is(err, zstd.ErrWindowSizeExceeded):
			return withHint(invalid("it is damaged, cut short or not a tar archive"), "a lone router.yaml is not compressed")
		case err != nil:
			return damaged(err)
		}
		if count == maxEntries {
			return tooManyEntries()
		}
		if err := a.add(header, entries); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, entries); err != nil {
			return damaged(err)
		}
	}
}

// finish checks the end of the archive, of which trailer bytes have been read.
// archive/tar takes a cut between two entries for the end, which would lose
// secrets in silence, and a compressed stream's checksum comes later still.
func (a *archive) finish(trailer int64) error {
	if trailer < blockSize {
		return damaged(io.ErrUnexpectedEOF)
	}
	if _, err := io.Copy(io.Discard, a.stream); err != nil {
		return damaged(err)
	}
	if a.stream.N == 0 {
		return tooMuchUnpacked()
	}
	return nil
}

func (a *archive) add(header *tar.Header, content io.Reader) error {
	name, err := entryPath(header)
	if err != nil || name == "" {
		return err
	}
	if header.Size > maxUnpacked-a.unpacked {
		return tooMuchUnpacked()
	}
	a.unpacked += max(header.Size, 0)
	if isLitter(name) {
		return nil
	}
	top, below, _ := strings.Cut(name, "/")
	a.tops[top] = true
	if header.Typeflag == tar.TypeDir || !isPart(name) && !isPart(below) {
		return nil
	}
	if _, seen := a.files[name]; seen {
		return invalid("it holds %q twice", name)
	}
	if a.kept += header.Size; a.kept > maxKept+maxMetadataSize {
		return tooMuchKept()
	}
	a.files[name] = make([]byte, header.Size)
	if _, err := io.ReadFull(content, a.files[name]); err != nil {
		return damaged(err)
	}
	return nil
}

// entryPath returns an entry's clean path, or "" for one that names no file.
func entryPath(header *tar.Header) (string, error) {
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeDir:
	case tar.TypeXGlobalHeader: // git archive starts with one
		return "", nil
	case tar.TypeSymlink, tar.TypeLink:
		return "", notPlainFile(header.Name, "a link")
	default:
		return "", notPlainFile(header.Name, "a device or other special file")
	}
	name := header.Name
	if !strings.Contains("/"+name+"/", "/../") {
		name = path.Clean(name)
	}
	if name == "." && header.Typeflag == tar.TypeDir {
		return "", nil
	}
	return name, checkPath(name)
}

func isPart(name string) bool {
	return name == ConfigName || name == configAlias || name == MetadataName || strings.HasPrefix(name, SecretsDir+"/")
}

// root returns the wrapping folder with its slash, or "" if there is none.
func (a *archive) root() string {
	if len(a.tops) == 1 && !a.tops[ConfigName] && !a.tops[configAlias] {
		for top := range a.tops {
			return top + "/"
		}
	}
	return ""
}

func (a *archive) bundle() (*Bundle, error) {
	root := a.root()
	name, err := pickConfig(func(name string) bool { return a.files[root+name] != nil })
	if err != nil {
		return nil, err
	}
	b := &Bundle{Config: a.files[root+name]}
	if data, ok := a.files[root+MetadataName]; ok {
		if b.Metadata, err = parseMetadata(data); err != nil {
			return nil, err
		}
	}
	for name, data := range a.files {
		if name, ok := strings.CutPrefix(name, root+SecretsDir+"/"); ok {
			b.Secrets = append(b.Secrets, Secret{Name: name, Data: data})
		}
	}
	return checked(b)
}

func tooMuchUnpacked() error { return tooLarge("its unpacked size", maxUnpacked) }

func damaged(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return invalid("it is cut short")
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return tooLarge("its zstd window", maxWindow)
	}
	return invalid("it is damaged: %v", err)
}
