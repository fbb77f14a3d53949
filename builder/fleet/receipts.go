package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

// receipts is the cache's file about one output folder: for each node a fingerprint, a
// receipt and a line end, under zstd's checksum. It only saves time, so a run
// goes on without it whatever fails. It is private for the reason that sealedFile is.
type receipts struct {
	// path is "" if there is no such file.
	path  string
	cache *cache.Cache
	// common covers what all nodes depend on, and layout the text of files, which list the nodes.
	common, layout fingerprint
	files          []string
	earlier        map[fingerprint][]byte
}

func (r *run) openReceipts(ctx context.Context, image *target) {
	if !r.Remember || r.checkOnly || r.DryRun || len(r.members) == 0 {
		return
	}
	if r.describe(image) != nil || r.findReceipts(ctx) != nil {
		return
	}
	packed, _ := os.ReadFile(r.receipts.path)
	text, err := zstd.DecodeTo(nil, packed)
	if err != nil {
		return
	}
	r.receipts.earlier = map[fingerprint][]byte{}
	for size := len(fingerprint{}); len(text) > size; {
		key := fingerprint(text)
		r.receipts.earlier[key], text, _ = bytes.Cut(text[size:], []byte("\n"))
	}
}

// describe takes the fingerprints that are the same for every node. The program is
// among the inputs, so that no receipt outlasts the code that wrote it.
func (r *run) describe(image *target) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	files, common := []string{program}, &r.receipts.common
	if image != nil {
		files = append(files, r.Image)
		common.add([]byte(r.Image), []byte(image.Problems.Error()))
	}
	for _, name := range files {
		sum, err := checksum(name)
		if err != nil {
			return err
		}
		common.add(sum)
	}
	common.add(appendTree(nil, r.defaults), fmt.Appendln(nil, r.baseURL, r.AllowSecrets, r.created.Unix(), r.Key != nil, r.lineage, r.handovers))
	// A table that the fleet file names holds all of the nodes.
	table := r.members[0].doc
	r.receipts.files = []string{table.Name}
	r.receipts.layout.add([]byte(table.Name), table.Text)
	if r.doc != nil {
		r.receipts.files = append(r.receipts.files, r.doc.Name)
		r.receipts.layout.add([]byte(r.doc.Name), r.doc.Text)
	}
	return nil
}

func checksum(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	sum := xxhash.New()
	_, err = io.Copy(sum, f)
	return sum.Sum(nil), err
}

func (r *run) findReceipts(ctx context.Context) (err error) {
	dir := r.CacheDir
	if dir == "" {
		if dir, err = cache.DefaultDir(); err != nil {
			return err
		}
	}
	output, err := filepath.Abs(r.Output)
	if err != nil {
		return err
	}
	if r.receipts.cache, err = cache.Open(ctx, dir); err == nil {
		r.receipts.path = r.receipts.cache.LockPath(bundle.Digest([]byte("fleet " + output)))
	}
	return err
}

func (r *run) saveReceipts() {
	if r.receipts.path == "" {
		return
	}
	var parts [][]byte
	for _, m := range r.members {
		if m.receipt.text != nil {
			parts = append(parts, m.receipt.key[:], m.receipt.text, []byte("\n"))
		}
	}
	_ = outfile.WriteBytes(r.receipts.path, zstd.EncodeTo(nil, bytes.Join(parts, nil)), private)
}
