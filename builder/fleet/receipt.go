package fleet

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// receipt is what a run made of one node. A later run takes it in place of the work if
// the node's inputs have the same fingerprint, and its outputs the same content.
type receipt struct {
	Record fleetdir.Node
	// Problems are those found after the inputs were read.
	Problems diag.List `json:",omitempty"`
	// Names are the files that the node claims.
	Names []string
	// Outputs go with Record.Files.
	Outputs []output
	// Order is the digest of a follower's published order.
	Order  string  `json:",omitempty"`
	Sealed sealing `json:",omitzero"`

	key fingerprint
	// text is the receipt as it is stored, or nil if it is not to be.
	text []byte
}

// output has a checksum, as SHA-256 of every file would take longer than the rest of a rerun.
type output struct {
	Mode fs.FileMode
	Sum  uint64
}

// fingerprint is a digest of a list of values.
type fingerprint [sha256.Size]byte

func (f *fingerprint) add(values ...[]byte) {
	hash := sha256.New()
	hash.Write(f[:])
	for _, value := range values {
		hash.Write(binary.AppendUvarint(nil, uint64(len(value))))
		hash.Write(value)
	}
	hash.Sum(f[:0])
}

// appendTree writes out what YAML says, and not where it says it.
func appendTree(text []byte, n *yaml.Node) []byte {
	if n == nil {
		return text
	} else if n.Alias != nil {
		return appendTree(text, n.Alias)
	}
	for _, number := range []int{int(n.Kind), int(n.Style), len(n.Tag), len(n.Value), len(n.Content)} {
		text = binary.AppendUvarint(text, uint64(number))
	}
	text = append(append(text, n.Tag...), n.Value...)
	for _, child := range n.Content {
		text = appendTree(text, child)
	}
	return text
}

// fingerprints returns that of all which gather has read for the node, and one that also
// covers the fleet file's layout, for a receipt with a problem at one of its lines.
func (c *checker) fingerprints(p *prepared) (anywhere, placed fingerprint) {
	anywhere = c.read
	anywhere.add(c.run.receipts.common[:], appendTree(nil, c.source), []byte(p.hostKey.line()), p.hostKey.private, []byte(c.configKey))
	placed = anywhere
	placed.add(c.run.receipts.layout[:])
	return anywhere, placed
}

// redeem returns the receipt that spares a gathered node the rest of the work, or nil.
func (c *checker) redeem(p *prepared) *receipt {
	if len(c.run.receipts.earlier) == 0 || c.problems.HasErrors() {
		return nil
	}
	anywhere, placed := c.fingerprints(p)
	for _, key := range []fingerprint{anywhere, placed} {
		r := &receipt{key: key, text: c.run.receipts.earlier[key]}
		if r.text != nil && json.Unmarshal(r.text, r, fleetdir.JSON) == nil && c.run.stillHolds(r) {
			return r
		}
	}
	return nil
}

// stillHolds reads every file of the node, and looks for one too many.
func (r *run) stillHolds(kept *receipt) bool {
	hostname, inFolder := kept.Record.Hostname, 0
	for i, f := range kept.Record.Files {
		if path.Dir(f.Path) == hostname {
			inFolder++
		}
		want := kept.Outputs[i]
		if !hasOutput(filepath.Join(r.Output, f.Path), f.Size, want.Mode, func(data []byte) bool { return xxhash.Sum64(data) == want.Sum }) {
			return false
		}
	}
	if kept.Order != "" {
		if published, _ := r.readOrders(hostname); bundle.Digest(published.data) != kept.Order {
			return false
		}
	}
	return inFolder == len(r.ownedIn[hostname]) && r.sealed[kept.Sealed.Plain] == kept.Sealed.Sealed &&
		!r.hasStaged(hostname) && reflect.DeepEqual(r.previous[hostname], kept.Record.Following)
}

// openReceipt starts that of a valid node. problems are those found after gather.
func (c *checker) openReceipt(p *prepared, problems diag.List) *receipt {
	r := &receipt{Problems: problems, Names: p.names()}
	if c.run.receipts.path == "" {
		return r
	}
	anywhere, placed := c.fingerprints(p)
	r.key = anywhere
	if slices.ContainsFunc(problems, func(p diag.Problem) bool { return slices.Contains(c.run.receipts.files, p.File) }) {
		r.key = placed
	}
	return r
}

// close completes the receipt of a node that has been written. One with a staged
// order is not stored, as rollout is about to change its files.
func (r *receipt) close(p *prepared) error {
	r.Record, r.Sealed = p.record(), p.sealed
	if r.key == (fingerprint{}) || p.orders != nil && p.orders.keepStaged {
		return nil
	}
	for _, f := range p.files {
		r.Outputs = append(r.Outputs, output{f.mode, xxhash.Sum64(f.data)})
	}
	if p.orders != nil {
		r.Order = bundle.Digest(p.orders.file.data)
	}
	var err error
	if r.text, err = json.Marshal(r, fleetdir.JSON); err != nil {
		return fmt.Errorf("cannot describe %s: %w", p.Hostname, err)
	}
	return nil
}
