package routerspec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/routerd-iso/routerd-iso/bootstrap/yamldoc"
)

// Digest is a SHA-256 of what the config says, whatever its comments, layout,
// quotes, anchors and order of keys. So it outlasts an apply, after which routerd
// writes router.yaml again. Text that is not YAML has the digest of its bytes.
func (s *Spec) Digest() string {
	h := sha256.New()
	if s.root == nil {
		h.Write(s.data)
	} else {
		writeMeaning(h, s.root)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Same reports whether two configs have one Digest.
func Same(a, b []byte) bool { return Read("", a).Digest() == Read("", b).Digest() }

// writeMeaning leaves out the type of a value: routerd's fields settle that, and
// its writer puts quotes round some dates and empty values.
func writeMeaning(w io.Writer, n *yaml.Node) {
	switch n.Kind {
	case yaml.MappingNode:
		values := map[string]*yaml.Node{}
		for key, value := range yamldoc.Pairs(n) {
			values[key.Value] = value
		}
		fmt.Fprintf(w, "{%d", len(values))
		for _, key := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(w, "%q", key)
			writeMeaning(w, values[key])
		}
	case yaml.SequenceNode:
		fmt.Fprintf(w, "[%d", len(n.Content))
		for _, item := range n.Content {
			writeMeaning(w, item)
		}
	default:
		fmt.Fprintf(w, "%q", yamldoc.Scalar(n))
	}
}
