// Package state keeps what must outlive a power cycle on the state disk, and
// installs a config where routerd reads it. Whenever a write stops, by an error
// or a power cut, what is found afterwards is the old content or the new.
//
// The disk's layout is described in docs/configs.md. Every error is a
// diag.Problem.
package state

import (
	"encoding/json"
	"errors"
	"io/fs"
	"syscall"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// The codes of this package's problems.
const (
	// CodeNewer means that nothing may write to the disk, routerd included.
	CodeNewer         = code.StateNewer
	CodeCorrupt       = code.StateCorrupt
	CodeFull          = code.StateFull
	CodeReadOnly      = code.StateReadOnly
	CodeWriteFailed   = code.StateWriteFailed
	CodeCloned        = code.StateCloned
	CodeInstallFailed = code.InstallFailed
)

// format is the version of the layout that this release writes.
const format = 1

// ReserveFile takes up room that is given back when the disk is full. It belongs to no node.
const ReserveFile = "reserve"

// The layout, relative to the top of the disk.
const (
	recordFile  = "bootstrap-state.json"
	keysFile    = "authorized_keys"
	detailsFile = "identity.json"
	orderFile   = "order"
	uplinkFile  = "uplink-mac"
	hostKeysDir = "ssh-host-keys"
	configDir   = "validated-config"
	// earlierDir has the layout of configDir.
	earlierDir = "previous-config"
	originFile = "origin.json"
	asideDir   = "set-aside"
)

// Identity is who a node is, and who may log in to it.
type Identity struct {
	Hostname string
	// FQDN is Hostname with its domain, if one is known.
	FQDN           string
	AuthorizedKeys []string
	Details
}

// Details is the content of detailsFile.
type Details struct {
	// OtherNames are the hostnames that lost to the node's own, such as the provider's.
	OtherNames []string `json:"other_names,omitempty"`
	Login      Login    `json:"login,omitzero"`
	// KeepLinks is routerd.keep_links, without which a boot with no seed would leave those links dark.
	KeepLinks []string `json:"keep_links,omitempty"`
}

// Login is what user-data said of the account that the keys open.
type Login struct {
	// User is empty for the image's login user.
	User        string   `json:"user,omitempty"`
	Sudo        []string `json:"sudo,omitempty"`
	NoSudo      bool     `json:"no_sudo,omitempty"`
	DisableRoot bool     `json:"disable_root,omitempty"`
}

// File is one file of a folder.
type File struct {
	Name string
	Data []byte
}

// Validated is a config that passed every check, and where it came from.
type Validated struct {
	Bundle *bundle.Bundle
	// URL is empty for a config that was not fetched. It is stored redacted.
	URL string
	// SHA256 is the digest of the fetched object, else of router.yaml.
	SHA256 string
	Signed bool
	// Local says that it was applied on the node, in the place of the config with the
	// digest Overrides, which the node's source offered then.
	Local     bool
	Overrides string
}

// Contents is what a state disk holds for one node.
type Contents struct {
	Identity Identity
	HostKeys []File
	// Config is nil if there is none, or it is damaged.
	Config *Validated
	// Previous is the config that Config replaced, or nil.
	Previous *Validated
	// Uplink is the MAC of the card that last reached config_url, if that was saved.
	Uplink string
	// Order is the file of the newest order that the node has accepted, or nil.
	Order []byte
}

// record is the content of recordFile. Every later format keeps this file, and
// its format field.
type record struct {
	Format int `json:"format"`
	// Hostname names the owner: the node whose files are at the top of the disk.
	// Files under its own name in asideDir are the owner's too, so a move between
	// the two can stop anywhere without a journal.
	Hostname string `json:"hostname"`
	// FQDN tells the owner from a node of that name in another domain. It has a field
	// of its own so that an image which compares Hostname alone still knows its disk.
	FQDN string `json:"fqdn,omitempty"`
}

// origin is the content of originFile.
type origin struct {
	URL       string          `json:"url,omitempty"`
	SHA256    string          `json:"sha256"`
	Signed    bool            `json:"signed"`
	Metadata  bundle.Metadata `json:"metadata"`
	Local     bool            `json:"local,omitempty"`
	Overrides string          `json:"overrides,omitempty"`
}

// errGarbled is the cause of a record that was read, and makes no sense.
var errGarbled = errors.New("it is damaged")

// readRecord returns the zero record for a disk that was never used.
func readRecord(fsys fs.FS) (record, error) {
	data, err := readFile(fsys, recordFile)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case r.Format > format:
		return record{}, diag.Errorf(CodeNewer, "cannot use the state disk: it has format %d, and this image reads format %d, so it is left untouched", r.Format, format).
			WithHint("boot a newer image, or attach another state disk")
	case err != nil, r.Format < 1:
		return record{}, errGarbled
	}
	return r, nil
}

func unreadable(what string, err error) diag.Problem {
	var p diag.Problem
	if errors.As(err, &p) && p.Code == CodeNewer {
		return p
	}
	return diag.Errorf(CodeCorrupt, "cannot read %s on the state disk: %v", what, cause(err)).WithHint("check the disk with e2fsck")
}

func unwritable(action string, err error) diag.Problem {
	var p diag.Problem
	if errors.As(err, &p) {
		return p
	}
	p = diag.Errorf(CodeWriteFailed, "cannot %s on the state disk: %v", action, cause(err))
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		p.Code, p.Hint = CodeFull, "free space in /var/lib/routerd, or enlarge the disk"
	case errors.Is(err, syscall.EROFS):
		p.Code, p.Hint = CodeReadOnly, "attach it writable, or check it with e2fsck"
	}
	return p
}

// cause drops the paths from a system error: they name interim files.
func cause(err error) error {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		return errno
	}
	return err
}
