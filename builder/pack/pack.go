// Package pack turns an operator's config folder into a bundle that is ready to
// publish: checked, numbered and signed.
package pack

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Options says what to pack.
type Options struct {
	// Source is a folder, a router.yaml, an earlier bundle, or "-" for Stdin.
	Source string
	Stdin  io.Reader
	// Output is the bundle's path, whose ending chooses the format.
	Output string
	// Node and Version, where set, replace those of the source's metadata.json.
	Node    string
	Version *int64
	// Key, if set, signs the bundle.
	Key *sign.Key
}

// Bundle is a packed bundle. As JSON it says nothing of the content.
type Bundle struct {
	File          string    `json:"file"`
	SHA256        string    `json:"sha256"`
	Size          int       `json:"size"`
	Node          string    `json:"node,omitempty"`
	Version       int64     `json:"version"`
	Secrets       int       `json:"secrets"`
	SignatureFile string    `json:"signature_file,omitempty"`
	Warnings      diag.List `json:"problems,omitempty"`
	Data          []byte    `json:"-"`
	signature     []byte
	private       bool
}

// Make checks and packs the source, in memory.
func Make(o Options) (*Bundle, error) {
	b, warnings, err := o.load()
	if err != nil {
		return nil, err
	}
	if b.Metadata, err = o.metadata(b.Metadata); err != nil {
		return nil, err
	}
	format, err := formatOf(o.Output)
	if err != nil {
		return nil, err
	}
	data, err := b.Encode(format)
	if err != nil {
		return nil, err
	}
	packed := &Bundle{
		File: o.Output, SHA256: bundle.Digest(data), Size: len(data), Data: data,
		Node: b.Metadata.Node, Version: b.Metadata.Version, Secrets: len(b.Secrets), Warnings: warnings,
		private: len(b.Secrets) > 0 || warnings.Has(code.SecretInConfig),
	}
	if o.Key != nil {
		packed.SignatureFile, packed.signature = o.Output+sign.Extension, o.Key.Sign(data, o.Output)
	} else {
		packed.Warnings = append(packed.Warnings, staleSignature(o.Output, data)...)
	}
	return packed, nil
}

// Write stores the bundle and its signature. A bundle with secrets is 0600.
func (b *Bundle) Write() error {
	perm := fs.FileMode(0o644)
	if b.private {
		perm = 0o600
	}
	// One write inside the other: neither file appears unless both could be written.
	return outfile.Write(b.File, perm, func(w io.Writer) error {
		if _, err := w.Write(b.Data); err != nil {
			return fmt.Errorf("cannot write %s: %w", b.File, err)
		}
		if b.signature == nil {
			return nil
		}
		return outfile.WriteBytes(b.SignatureFile, b.signature, 0o644)
	})
}

func (o Options) metadata(m bundle.Metadata) (bundle.Metadata, error) {
	if m.Node = cmp.Or(o.Node, m.Node); m.Node != "" {
		if err := userdata.CheckHostname(m.Node); err != nil {
			return m, fmt.Errorf("cannot bind the bundle to the node %q: %w", m.Node, err)
		}
	}
	if o.Version != nil {
		m.Version = *o.Version
	}
	var err error
	m.Created, err = Created()
	return m, err
}

// Created returns the time that a new bundle records: SOURCE_DATE_EPOCH, or
// else the zero time, which is left out.
func Created() (time.Time, error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseUint(epoch, 10, 37)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot use SOURCE_DATE_EPOCH=%q: it is not a number of seconds since 1970", epoch)
	}
	return time.Unix(int64(seconds), 0), nil
}

func formatOf(path string) (bundle.Format, error) {
	switch extension := strings.ToLower(path[strings.LastIndexAny(path, "./")+1:]); extension {
	case "tar":
		return bundle.Tar, nil
	case "gz", "tgz":
		return bundle.TarGzip, nil
	case "yaml", "yml", "zip", "xz", "bz2", "key":
		return "", fmt.Errorf("cannot write %s: a bundle is not a .%s file; name it .tar.zst, .tar.gz or .tar", path, extension)
	}
	return bundle.TarZstd, nil
}
