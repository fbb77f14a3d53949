// Package delta downloads an image, or rather the parts of it that a node lacks.
// An Indexer lists the image's chunks in a file that is published beside it. A
// Download looks for those chunks on the node, and asks a plain web server for the rest.
//
// The chunks' hashes catch accidents and not forgery: the caller must check the whole result.
// No error repeats the URL, which may hold a password or a signature.
package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/routerd-iso/routerd-iso/internal/web"
)

// Extension is what the index's name adds to the image's.
const Extension = ".chunks"

// File is where an image is put.
type File interface {
	io.ReaderAt
	io.WriterAt
}

// Download says what to download and where to.
type Download struct {
	Client web.Client
	// Retry starts anew after each attempt that got further, as a download may outlast its limits.
	Retry web.Retry
	// URL is the image's. The index is Beside it.
	URL string
	// Have holds images that the node has. They may end in garbage, and must not overlap To.
	Have []*io.SectionReader
	// To has room for Capacity bytes. What is right in it stays, so a later Run resumes an earlier one.
	To       File
	Capacity int64
}

// Result tells the image's size, and how many bytes of bodies were read, with the index's.
type Result struct{ Size, Downloaded int64 }

// TooBigError is for an image that does not fit. It comes before anything is written,
// unless neither the server nor an index tells the size. Then Size is how much had arrived.
type TooBigError struct{ Size, Capacity int64 }

func (e TooBigError) Error() string {
	return fmt.Sprintf("it needs %d bytes, and there is room for %d", e.Size, e.Capacity)
}

// Run puts the image at the start of To, and does not sync it. Without an index that
// is sound and fits the image on the server, it downloads the whole image.
// If it fails, the Result tells only what was Downloaded.
func (d Download) Run(ctx context.Context) (Result, error) {
	t := &transfer{Download: d, buffer: make([]byte, maxChunk)}
	err := t.patch(ctx)
	if errors.Is(err, errNeedsWhole) {
		err = t.fetchWhole(ctx)
	}
	if err != nil {
		return Result{Downloaded: t.downloaded}, fmt.Errorf("cannot download the image: %w", cmp.Or(context.Cause(ctx), err))
	}
	return Result{Size: t.size, Downloaded: t.downloaded}, nil
}

// Beside returns the URL of the file whose name adds extension to that of address. The query stays.
func Beside(address, extension string) string {
	// Not parsed, so that the path stays escaped as it was.
	if end := strings.IndexAny(address, "?#"); end >= 0 {
		return address[:end] + extension + address[end:]
	}
	return address + extension
}
