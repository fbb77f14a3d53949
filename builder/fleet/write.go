package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

// The names in the output folder, and in each node's.
const (
	wwwDir       = "www"
	manifestFile = "manifest.json"

	seedISO     = "cidata.iso"
	seedFAT     = "cidata.img"
	configISO   = "config.iso"
	userDataDoc = "user-data.yaml"
	networkDoc  = "network-config.yaml"
)

const private, public, executable fs.FileMode = 0o600, 0o644, 0o755

// file's path is relative to the output folder.
type file struct {
	path string
	data []byte
	mode fs.FileMode
}

// Status is what a run did to a node.
type Status string

// The statuses. A node is Dropped if only the previous run had it; its files stay.
const (
	Created   Status = "created"
	Changed   Status = "changed"
	Unchanged Status = "unchanged"
	Dropped   Status = "dropped"
)

// Change is what a run did to one node.
type Change struct {
	Hostname string `json:"hostname"`
	Status   Status `json:"status"`
	// Files were written or, if the node no longer has them, removed.
	Files []string `json:"files,omitempty"`

	removed []string
}

func (r *run) write(ctx context.Context) ([]Change, error) {
	// This comes first, so that a run which is cut short leaves no file unlisted.
	if err := r.saveLedger(); err != nil {
		return nil, err
	}
	changes, records := make([]Change, len(r.members)), make([]nodeRecord, len(r.members))
	err := r.each(ctx, func(i int, m *member) (err error) {
		changes[i], records[i], err = r.writeNode(m)
		return err
	})
	if err != nil {
		return nil, err
	}
	data, err := encodeManifest(records)
	if err == nil {
		_, err = r.update(file{manifestFile, data, public})
	}
	if err == nil {
		err = r.forget(changes)
	}
	return slices.Concat(changes, dropped(r.previous, changes)), err
}

// forget takes removed files off the ledger: their names are free for the operator's own.
func (r *run) forget(changes []Change) error {
	for _, change := range changes {
		for _, name := range change.removed {
			delete(r.owned, name)
		}
	}
	return r.saveLedger()
}

func dropped(previous map[string]bool, current []Change) (changes []Change) {
	for _, change := range current {
		delete(previous, change.Hostname)
	}
	for _, hostname := range slices.Sorted(maps.Keys(previous)) {
		changes = append(changes, Change{Hostname: hostname, Status: Dropped})
	}
	return changes
}

func (r *run) writeNode(m *member) (Change, nodeRecord, error) {
	c := r.checker(m)
	p := c.prepare()
	if p == nil {
		return Change{}, nodeRecord{}, fmt.Errorf("cannot finish: an input changed during the run: %w", c.problems)
	}
	if err := p.render(); err != nil {
		return Change{}, nodeRecord{}, err
	}
	change, err := r.updateNode(p)
	return change, p.record(), err
}

// updateNode writes a bundle before the seed that points to it.
func (r *run) updateNode(p *prepared) (Change, error) {
	change := Change{Hostname: p.Hostname, Status: Created}
	existing, _ := os.ReadDir(filepath.Join(r.Output, p.Hostname))
	for _, f := range p.files {
		if written, err := r.update(f); err != nil {
			return change, err
		} else if written {
			change.Files = append(change.Files, f.path)
		}
	}
	for _, entry := range existing {
		name := path.Join(p.Hostname, entry.Name())
		if !r.owned[name] || slices.ContainsFunc(p.files, func(f file) bool { return f.path == name }) {
			continue
		}
		change.Files, change.removed = append(change.Files, name), append(change.removed, name)
		if r.DryRun {
			continue
		}
		if err := os.Remove(filepath.Join(r.Output, name)); err != nil {
			return change, fmt.Errorf("cannot %w", err)
		}
	}
	if len(change.Files) == 0 {
		change.Status = Unchanged
	} else if len(existing) > 0 {
		change.Status = Changed
	}
	return change, nil
}

// update compares with the folder, not with the manifest, so that a file which
// was lost or edited comes back. It reports whether the file needed writing.
func (r *run) update(f file) (bool, error) {
	target := filepath.Join(r.Output, f.path)
	if isCurrent(target, f) {
		return false, nil
	}
	if r.DryRun {
		return true, nil
	}
	err := outfile.WriteBytes(target, f.data, f.mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err := r.makeFolder(path.Dir(f.path)); err != nil {
			return false, fmt.Errorf("cannot write %s: %w", target, err)
		}
		err = outfile.WriteBytes(target, f.data, f.mode)
	}
	return true, err
}

// makeFolder opens a new folder of www/ to the web server whatever the umask, as its files are.
func (r *run) makeFolder(name string) error {
	target := filepath.Join(r.Output, name)
	if name != wwwDir && path.Dir(name) != wwwDir {
		return os.MkdirAll(target, 0o755)
	}
	if err := r.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(target, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil || info.Mode().Perm() == 0o755 {
		return err
	}
	return os.Chmod(target, 0o755|info.Mode()&fs.ModeSetgid)
}

// isCurrent lets the operator open a private file to its group, as a web server may need.
func isCurrent(target string, f file) bool {
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(f.data)) || f.mode == private && info.Mode()&0o007 != 0 {
		return false
	}
	data, err := os.ReadFile(target)
	return err == nil && bytes.Equal(data, f.data)
}
