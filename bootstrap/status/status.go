// Package status is the node's account of itself: what it is running, and why.
package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// Path is where a node keeps its Status.
const Path = "/run/routerd/bootstrap-status.json"

// Version is the format of the Status that this release writes.
const Version = 1

// Result is the verdict on a node.
type Result string

// The results, best first.
const (
	// OK means that the node got what it was asked for, and that the router works.
	OK Result = "ok"
	// Pending means that nothing has gone wrong, and that the checks have yet to pass.
	Pending Result = "pending"
	// Degraded means that it fell back, or that something failed.
	Degraded Result = "degraded"
	// Failed means that no config could be installed.
	Failed Result = "failed"
)

// ConfigSource says where the installed config came from.
type ConfigSource string

// The sources of a config, in the order that a node tries them.
const (
	FromConfigDisk ConfigSource = "config-disk"
	FromURL        ConfigSource = "url"
	FromCache      ConfigSource = "cache"
	FromDefault    ConfigSource = "default"
)

// FromLocal is the source of a config that was applied on the node itself.
const FromLocal ConfigSource = "local"

// Status is the status document.
type Status struct {
	Version int    `json:"version"`
	Result  Result `json:"result"`
	// Finished is false while the checks, or the operator's packages and scripts, are awaited.
	Finished bool `json:"finished"`
	// Retrying says that the node is still trying for its identity or config.
	Retrying           bool             `json:"retrying"`
	Provider           string           `json:"provider"`
	InstanceID         string           `json:"instance_id"`
	Hostname           string           `json:"hostname"`
	NodeRole           string           `json:"node_role"`
	TransportSecretRef string           `json:"transport_secret_ref"`
	SSHKeys            []string         `json:"ssh_keys"`
	HostKeys           []string         `json:"host_keys"`
	UserData           UserData         `json:"user_data"`
	Config             Config           `json:"config"`
	Problems           diag.List        `json:"problems"`
	TimingsMS          map[string]int64 `json:"timings_ms"`

	// HostKey is the node's Ed25519 key, as a line of known_hosts has it.
	HostKey   string    `json:"host_key"`
	Image     Image     `json:"image"`
	Routerd   Routerd   `json:"routerd"`
	Addresses []Address `json:"addresses"`
	UptimeS   int64     `json:"uptime_s"`
	// OrderVersion is that of the newest order that the node has acted on, or 0.
	OrderVersion int64 `json:"order_version"`
}

// Image describes what the node booted from.
type Image struct {
	Release string `json:"release"`
	ID      string `json:"id"`
	// Slot is "a" or "b" on an installed node, and SHA256 the digest of the ISO in it.
	Slot   string `json:"slot,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// Routerd is how routerd is doing.
type Routerd struct {
	Version string `json:"version"`
	// Phase is routerd's own word, or "" while it does not answer.
	Phase   string `json:"phase"`
	Healthy bool   `json:"healthy"`
	// Issues name each resource that is in error or waiting, with routerd's reason.
	Issues []string `json:"issues"`
}

// Address is one address of the node.
type Address struct {
	Link    string `json:"link"`
	Address string `json:"address"`
}

// UserData describes the operator's document without repeating it.
type UserData struct {
	// SHA256 is nil where there is no document.
	SHA256 *string `json:"sha256"`
	Size   int     `json:"size"`
}

// Config describes the installed config. Source is empty where there is none.
type Config struct {
	Source ConfigSource `json:"source"`
	URL    string       `json:"url"`
	SHA256 string       `json:"sha256"`
	Signed bool         `json:"signed"`
	// Proven says that the config has passed the checks, now or earlier.
	Proven bool `json:"proven"`
}

// Judge returns the result that the config and the problems amount to.
func (s Status) Judge() Result {
	switch {
	case s.Config.Source == "":
		return Failed
	case s.Problems.HasErrors():
		return Degraded
	}
	return OK
}

// JSON returns the document as it is stored and posted. Its lists are never null.
func (s Status) JSON() []byte {
	s.SSHKeys = append([]string{}, s.SSHKeys...)
	s.HostKeys = append([]string{}, s.HostKeys...)
	s.Addresses = append([]Address{}, s.Addresses...)
	s.Routerd.Issues = append([]string{}, s.Routerd.Issues...)
	s.Problems = append(diag.List{}, s.Problems...)
	if s.TimingsMS == nil {
		s.TimingsMS = map[string]int64{}
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // No field has a type that can fail to encode.
	return out.Bytes()
}

// Parse reads a status document.
func Parse(data []byte) (Status, error) {
	var s Status
	if err := json.Unmarshal(data, &s); err != nil {
		return Status{}, fmt.Errorf("cannot read the status: %w", err)
	}
	if s.Version != Version {
		return Status{}, fmt.Errorf("cannot read the status: it has version %d, and this release reads %d", s.Version, Version)
	}
	return s, nil
}

// Read reads the status document at path.
func Read(path string) (Status, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Status{}, err
	}
	return Parse(data)
}

// Wait returns the status at path once it is finished.
func Wait(ctx context.Context, path string) (Status, error) {
	for {
		s, err := Read(path)
		if s.Finished || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
		select {
		case <-ctx.Done():
			return Status{}, fmt.Errorf("the bootstrap has not finished: %w", context.Cause(ctx))
		case <-time.After(100 * time.Millisecond):
		}
	}
}
