// Package seed writes the small disks that turn a generic image into one node,
// and reads them back, whichever tool made them.
package seed

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/disk"
)

// The files of a NoCloud disk.
const (
	UserDataFile   = "user-data"
	NetworkFile    = "network-config"
	metaDataFile   = "meta-data"
	vendorDataFile = "vendor-data"
)

// Format is the form in which a seed or config disk is written.
type Format string

// The formats. A snippet is the user-data alone, and ext4 is for config disks.
const (
	ISO     Format = "iso"
	FAT     Format = "vfat"
	Ext4    Format = "ext4"
	Snippet Format = "snippet"
)

// Settings is what goes into a seed.
type Settings struct {
	Platform userdata.Platform
	// Document is the operator's user-data, or nil.
	Document *userdata.Document
	// Network and VendorData have been checked, and are written as they are.
	Network, VendorData []byte
	AllowSecrets        bool
}

// Seed is the content of a NoCloud disk.
type Seed struct {
	Files      disk.Files
	InstanceID string
	// Document is what a node will make of the user-data.
	Document *userdata.Document
	// Private is set if the seed holds, or may hold, a secret.
	Private bool
}

// New makes a seed, or returns nil and at least one error.
func New(s Settings) (*Seed, diag.List) {
	data, document, problems := userdata.Compose(s.Platform, s.Document, s.AllowSecrets)
	if problems.HasErrors() {
		return nil, problems
	}
	// The operator's text is private whatever it seems to hold: no check knows every secret.
	private := document.Sensitive || document.SHA256 != "" || len(s.VendorData) > 0 || mentionsSecret(s.Network)
	seed := &Seed{Files: disk.Files{UserDataFile: data}, Document: document, Private: private}
	if len(s.Network) > 0 {
		seed.Files[NetworkFile] = s.Network
	}
	if len(s.VendorData) > 0 {
		seed.Files[vendorDataFile] = s.VendorData
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s%s%s", len(data), len(s.Network), data, s.Network, s.VendorData))
	seed.InstanceID = fmt.Sprintf("routerd-%x", sum[:12])
	seed.Files[metaDataFile] = userdata.MetaData{
		InstanceID:     seed.InstanceID,
		Hostname:       cmp.Or(document.Platform.Hostname, document.Config.Hostname),
		AuthorizedKeys: document.Platform.AuthorizedKeys,
	}.Marshal()
	return seed, problems
}

// mentionsSecret looks for what netplan's tunnels and access points can hold.
func mentionsSecret(network []byte) bool {
	text := strings.ToLower(string(network))
	return strings.Contains(text, "key") || strings.Contains(text, "password")
}

// Encode returns the seed as a disk image or a snippet.
func (s *Seed) Encode(format Format) ([]byte, error) {
	switch format {
	case ISO:
		return disk.ISO("cidata", s.Files)
	case FAT:
		// Windows and some FAT tools take only upper case.
		return disk.FAT("CIDATA", s.Files)
	case Snippet:
		return s.Files[UserDataFile], nil
	}
	return nil, fmt.Errorf("cannot write a seed as %q", format)
}

// Mode is the mode of a file that holds the seed.
func (s *Seed) Mode() fs.FileMode {
	if s.Private {
		return 0o600
	}
	return 0o644
}
