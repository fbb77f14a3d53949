// Package roster reads from a fleet's manifest.json who its nodes are, and what each should run.
package roster

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/report"
)

// Member is the part of a fleetdir.Node that a server keeps in memory.
type Member struct {
	Hostname   string          `json:"hostname"`
	InstanceID string          `json:"instance_id"`
	HostKey    string          `json:"host_key"`
	Config     fleetdir.Config `json:"config"`
	fleetdir.Following

	// Key is HostKey, or nil if the fleet knows none.
	Key ed25519.PublicKey `json:"-"`
}

// Roster is a fleet's nodes. It does not change.
type Roster struct {
	Members []*Member
	// named has each member under its whole name and under its short one, in lower case.
	named map[string][]*Member
}

// Path returns where a fleet's folder has its manifest.
func Path(dir string) string { return filepath.Join(dir, fleetdir.ManifestFile) }

// Read reads the manifest in a fleet's folder.
func Read(dir string) (*Roster, error) {
	members, err := fleetdir.Read[Member](dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot find %s: give the folder that 'routerd-iso fleet -o' wrote", Path(dir))
	} else if err != nil {
		return nil, err
	}
	r := &Roster{named: map[string][]*Member{}}
	for i := range members {
		if err := r.add(&members[i]); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", Path(dir), err)
		}
	}
	return r, nil
}

func (r *Roster) add(m *Member) (err error) {
	if m.HostKey != "" {
		if m.Key, err = report.ParsePublicKey(m.HostKey); err != nil {
			return fmt.Errorf("%s: %w", m.Hostname, err)
		}
	}
	r.Members = append(r.Members, m)
	whole := strings.ToLower(m.Hostname)
	r.named[whole] = append(r.named[whole], m)
	if short, _, dotted := strings.Cut(whole, "."); dotted {
		r.named[short] = append(r.named[short], m)
	}
	return nil
}

// Find returns the member with exactly that name, or nil.
func (r *Roster) Find(hostname string) *Member {
	return first(r.named[strings.ToLower(hostname)], func(m *Member) bool { return m.Hostname == hostname })
}

// Author returns the member that a status claims to be from, or a report.Refusal.
// A node knows its name only up to the first dot, which several may share.
func (r *Roster) Author(s status.Status) (*Member, error) {
	namesakes := r.named[strings.ToLower(s.Hostname)]
	switch len(namesakes) {
	case 0:
		return nil, report.Stranger
	case 1:
		return namesakes[0], nil
	}
	if key, err := report.ParsePublicKey(s.HostKey); err == nil {
		if m := first(namesakes, func(m *Member) bool { return key.Equal(m.Key) }); m != nil {
			return m, nil
		}
	}
	if m := first(namesakes, func(m *Member) bool { return m.InstanceID == s.InstanceID }); m != nil {
		return m, nil
	}
	return nil, report.Ambiguous
}

func first(members []*Member, matches func(*Member) bool) *Member {
	if i := slices.IndexFunc(members, matches); i >= 0 {
		return members[i]
	}
	return nil
}
