package fleetdir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// Kind marks a fleet's manifest.
const Kind = "routerd-fleet"

const (
	manifestVersion = 1
	maxManifestSize = 128 << 20
)

// JSON gives the text and values of encoding/json, which would be a quarter of a rerun, in one pass.
var JSON = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// ErrNoManifest is for a file that has the manifest's name and is none.
var ErrNoManifest = errors.New("it is damaged, or not a fleet's manifest")

// manifest lists what was written by digest and size, with no content.
type manifest[N any] struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Nodes   []N    `json:"nodes"`
}

// Node is a node of the manifest.
type Node struct {
	Hostname   string          `json:"hostname"`
	Provider   string          `json:"provider"`
	VMID       int             `json:"vmid,omitempty"`
	InstanceID string          `json:"instance_id"`
	UserData   status.UserData `json:"user_data"`
	Config     *Config         `json:"config,omitempty"`
	Links      []string        `json:"links,omitempty"`
	MACs       []string        `json:"macs,omitempty"`
	StateBytes int64           `json:"state_bytes,omitempty"`
	HostKey    string          `json:"host_key,omitempty"`
	PVE        *PVE            `json:"pve,omitempty"`
	Following
	Files []File `json:"files"`
}

// PVE is how a node's VM is set up on Proxmox VE.
type PVE struct {
	Node          string `json:"node,omitempty"`
	Memory        int    `json:"memory,omitempty"`
	Cores         int    `json:"cores,omitempty"`
	ISOStorage    string `json:"iso_storage"`
	DiskStorage   string `json:"disk_storage"`
	ImportStorage string `json:"import_storage,omitempty"`
	SeedSlot      string `json:"seed_slot"`
	ConfigSlot    string `json:"config_slot"`
	StateSlot     string `json:"state_slot"`
}

// Following is what the manifest says of a follower.
type Following struct {
	IntervalSeconds float64 `json:"follow_interval_s,omitempty"`
	// Order is the one in www/, and Staged the one that is held back.
	Order  *Order `json:"order,omitempty"`
	Staged *Order `json:"staged,omitempty"`
}

// Order is what a node's status shows once it has obeyed.
type Order struct {
	Version      int64  `json:"version"`
	ConfigSHA256 string `json:"config_sha256"`
	Release      string `json:"release,omitempty"`
	ImageSHA256  string `json:"image_sha256,omitempty"`
}

// Describe returns nil for the zero order.
func Describe(o order.Order) *Order {
	if o.Version == 0 {
		return nil
	}
	described := &Order{Version: o.Version, ConfigSHA256: o.Config.SHA256}
	if o.Image != nil {
		described.Release, described.ImageSHA256 = o.Image.Release, o.Image.SHA256
	}
	return described
}

// Config is a node's. Its digest is the one that the node's status will show.
type Config struct {
	Delivery  string `json:"delivery"`
	URL       string `json:"url,omitempty"`
	SHA256    string `json:"sha256"`
	Size      int    `json:"size"`
	Signed    bool   `json:"signed"`
	Encrypted bool   `json:"encrypted,omitempty"`
}

// File has a path that is relative to the folder.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
}

// Encode sorts the nodes, so that reordering the fleet file changes nothing.
func Encode(nodes []Node) ([]byte, error) {
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Hostname, b.Hostname) })
	data, err := json.Marshal(manifest[Node]{Kind, manifestVersion, nodes}, JSON, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// Read returns the nodes of a folder's manifest, as Node or as a part of it.
func Read[N any](dir string) ([]N, error) {
	path := filepath.Join(dir, ManifestFile)
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot %w", err)
	}
	defer f.Close()
	var m manifest[N]
	switch err := json.UnmarshalRead(io.LimitReader(f, maxManifestSize), &m, JSON); {
	case m.Kind == Kind && m.Version != manifestVersion:
		return nil, fmt.Errorf("cannot read %s: it has version %d, and this release reads %d; use a newer routerd-iso", path, m.Version, manifestVersion)
	case err != nil || m.Kind != Kind:
		return nil, fmt.Errorf("cannot read %s: %w", path, ErrNoManifest)
	}
	return m.Nodes, nil
}
