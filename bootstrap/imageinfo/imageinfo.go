// Package imageinfo is what an image tells the programs that run from it:
// where things are on the medium, and the settings fixed at build time.
package imageinfo

import (
	"encoding/json"
	"fmt"
	"time"
)

// Format is the version of the Info document that this release writes.
const Format = 1

// VolumeLabel is the ISO 9660 label of every image.
const VolumeLabel = "ROUTERD_LIVE"

// Paths on a booted node.
const (
	// NodeInfo holds Info. A machine without it is not one of these images.
	NodeInfo = "/etc/routerd-live/image.json"
	// NodeDefaultConfig holds the spec's default_config, if it has one.
	NodeDefaultConfig = "/etc/routerd-live/default-router.yaml"
	// NodeMedium is where routerd-init leaves the boot medium mounted, or its
	// copy in RAM.
	NodeMedium = "/run/routerd-live/medium"
)

// Paths on the medium, relative to its root.
const (
	MediumDir           = "routerd"
	MediumInfo          = MediumDir + "/image.json"
	MediumDefaultConfig = MediumDir + "/default-router.yaml"
	MediumManifest      = MediumDir + "/manifest.json"
	// MediumSlot is the space that `routerd-iso customize` fills. It is
	// SlotSize bytes long, and all zero in a generic image.
	MediumSlot = MediumDir + "/seed.slot"
)

// SlotSize is the size of MediumSlot.
const SlotSize = 2 << 20

// ConsoleArg is the kernel argument that says whether the console logs root in
// by itself. It is not part of Info because the ISO and the cloud disks share
// their layers and differ in this default. Without it the console is locked.
const ConsoleArg = "routerd.console"

// The values of ConsoleArg.
const (
	ConsoleAutologin = "autologin"
	ConsoleLocked    = "locked"
)

// Info holds the settings that a node takes from its image.
type Info struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Release string `json:"release"`
	// Built is the earliest time that a node's clock can truly read.
	Built     time.Time `json:"built"`
	LoginUser string    `json:"login_user"`
	// TrustedKeys are minisign public keys, each as its one base64 line.
	TrustedKeys      []string `json:"trusted_keys"`
	RequireSignature bool     `json:"require_signature"`
	HasRouterd       bool     `json:"has_routerd"`
}

// Parse reads an Info document.
func Parse(data []byte) (Info, error) {
	var info Info
	if err := json.Unmarshal(data, &info); err != nil {
		return Info{}, fmt.Errorf("cannot read the image's settings: %w", err)
	}
	if info.Format != Format {
		return Info{}, fmt.Errorf("cannot read the image's settings: they have format %d, and this release reads %d", info.Format, Format)
	}
	return info, nil
}
