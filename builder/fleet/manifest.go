package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

// ManifestKind marks a fleet's manifest.json.
const ManifestKind = "routerd-fleet"

const (
	manifestVersion = 1
	maxManifestSize = 128 << 20
)

// manifest lists what was written by digest and size, with no content.
type manifest[N any] struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Nodes   []N    `json:"nodes"`
}

type nodeRecord struct {
	Hostname   string          `json:"hostname"`
	Provider   string          `json:"provider"`
	VMID       int             `json:"vmid,omitempty"`
	InstanceID string          `json:"instance_id"`
	UserData   status.UserData `json:"user_data"`
	Config     *configRecord   `json:"config,omitempty"`
	Links      []string        `json:"links,omitempty"`
	MACs       []string        `json:"macs,omitempty"`
	StateBytes int64           `json:"state_bytes,omitempty"`
	Files      []fileRecord    `json:"files"`
}

// configRecord's digest is the one that the node's status will show.
type configRecord struct {
	Delivery string `json:"delivery"`
	URL      string `json:"url,omitempty"`
	SHA256   string `json:"sha256"`
	Size     int    `json:"size"`
	Signed   bool   `json:"signed"`
}

type fileRecord struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
}

func (p *prepared) record() nodeRecord {
	r := nodeRecord{Hostname: p.Hostname, Provider: p.Provider, VMID: p.VMID, InstanceID: p.seed.InstanceID, UserData: seed.Describe(p.seed.Document), Config: p.config}
	r.Links, r.MACs = p.Links, p.macs()
	if p.StateDisk {
		r.StateBytes = p.StateBytes
	}
	if p.config != nil {
		p.config.Delivery = p.Delivery
	}
	for _, f := range p.files {
		r.Files = append(r.Files, fileRecord{f.path, bundle.Digest(f.data), len(f.data)})
	}
	return r
}

// encodeManifest sorts the nodes, so that reordering the fleet file changes nothing.
func encodeManifest(nodes []nodeRecord) ([]byte, error) {
	slices.SortFunc(nodes, func(a, b nodeRecord) int { return strings.Compare(a.Hostname, b.Hostname) })
	data, err := json.MarshalIndent(manifest[nodeRecord]{ManifestKind, manifestVersion, nodes}, "", "  ")
	return append(data, '\n'), err
}

// listedNode is what a run needs of the previous one's nodeRecord.
type listedNode struct {
	Hostname string
	Files    []struct{ Path string }
}

// readManifest returns the nodes of the previous run, if there was one.
func readManifest(path string) ([]listedNode, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot %w", err)
	}
	defer f.Close()
	var m manifest[listedNode]
	if err := json.NewDecoder(io.LimitReader(f, maxManifestSize)).Decode(&m); err != nil || m.Kind != ManifestKind {
		return nil, fmt.Errorf("cannot replace %s: it is not a fleet's manifest; remove it, or write to another folder", path)
	}
	if m.Version != manifestVersion {
		return nil, fmt.Errorf("cannot replace %s: it has version %d, and this release writes %d; use a newer routerd-iso", path, m.Version, manifestVersion)
	}
	return m.Nodes, nil
}
