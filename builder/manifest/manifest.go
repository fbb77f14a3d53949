// Package manifest records what an image was built from.
package manifest

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/guest"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/payload"
)

// Format is the version of the manifest that this release writes.
const Format = 1

// The extensions of the files beside an image.
const (
	Extension     = ".manifest.json"
	SumExtension  = ".sha256"
	SBOMExtension = ".spdx.json"
)

// Manifest describes one image. The copy inside the image has no Image or Host.
type Manifest struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Release string `json:"release"`
	// ID is empty for a tar, which does not boot.
	ID     string    `json:"id,omitempty"`
	Time   time.Time `json:"time"`
	Distro string    `json:"distro"`
	Suite  string    `json:"suite"`
	Arch   string    `json:"arch"`
	Kernel string    `json:"kernel,omitempty"`
	Inputs Inputs    `json:"inputs"`
	Image  *Image    `json:"image,omitempty"`
	Host   *Host     `json:"host,omitempty"`
	// Files are the layers and boot files, by path on the medium.
	Files map[string]digest.Sum `json:"files"`

	Payload      *payload.Info   `json:"payload,omitempty"`
	Programs     []guest.Program `json:"programs"`
	Overlay      []layer.File    `json:"overlay"`
	Packages     []lock.Package  `json:"packages"`
	BootPackages []lock.Package  `json:"boot_packages,omitempty"`
}

// Inputs are the choices that shaped the image.
type Inputs struct {
	LockSHA256       string   `json:"lock_sha256"`
	Engine           string   `json:"engine"`
	Features         []string `json:"features,omitempty"`
	Keep             []string `json:"keep,omitempty"`
	Hardware         string   `json:"hardware,omitempty"`
	Console          string   `json:"console,omitempty"`
	KernelArgs       []string `json:"kernel_args,omitempty"`
	StateSize        int64    `json:"state_size,omitempty"`
	Layout           string   `json:"layout,omitempty"`
	LoginUser        string   `json:"login_user"`
	TrustedKeys      []string `json:"trusted_keys,omitempty"`
	RequireSignature bool     `json:"require_signature"`
}

// Image identifies the file that a manifest lies beside.
type Image struct {
	File   string `json:"file"`
	Format string `json:"format"`
	digest.Sum
}

// Host says where an image was built, and with what.
type Host struct {
	Tools    map[string]string `json:"tools"`
	Spec     string            `json:"spec,omitempty"`
	Payload  string            `json:"payload,omitempty"`
	Overlays []string          `json:"overlays,omitempty"`
}

// Encode returns the manifest as its file holds it.
func (m Manifest) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(m, "", "  ")
	return append(data, '\n'), err
}

// Parse reads a manifest.
func Parse(data []byte) (Manifest, error) {
	var m Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("its manifest is damaged: %w", err)
	}
	if m.Format != Format {
		return m, fmt.Errorf("its manifest has format %d, and this release reads %d", m.Format, Format)
	}
	return m, nil
}
