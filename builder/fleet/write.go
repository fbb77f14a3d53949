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
	"github.com/routerd-iso/routerd-iso/builder/seed"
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

// nodeFiles is every name that is ever written in a node's folder. Other files there are left alone.
var nodeFiles = []string{
	seedISO, seedFAT, configISO, userDataDoc, networkDoc,
	"attach-pve-iso.sh", "attach-pve-snippet.sh", "attach-aws.sh", "attach-azure.sh", "attach-oci.sh", "customize.sh",
}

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
}

func (r *run) write(ctx context.Context) ([]Change, error) {
	previous, err := readHostnames(filepath.Join(r.Output, manifestFile))
	if err != nil {
		return nil, err
	}
	changes, records := make([]Change, len(r.members)), make([]nodeRecord, len(r.members))
	err = r.each(ctx, func(i int, m *member) (err error) {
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
	return slices.Concat(changes, dropped(previous, changes)), err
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

// render adds the seed and the attach commands to the node's files.
func (p *prepared) render() error {
	add := func(name string, data []byte, mode fs.FileMode) {
		p.files = append(p.files, file{path.Join(p.Hostname, name), data, mode})
	}
	if name, ok := map[seed.Format]string{seed.ISO: seedISO, seed.FAT: seedFAT}[seed.Format(p.Format)]; ok {
		image, err := p.seed.Encode(seed.Format(p.Format))
		if err != nil {
			return err
		}
		add(name, image, p.seed.Mode())
	}
	add(userDataDoc, p.seed.Files[seed.UserDataFile], p.seed.Mode())
	if p.Network {
		add(networkDoc, p.seed.Files[seed.NetworkFile], p.seed.Mode())
	}
	scripts, err := p.scripts()
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		add(name, scripts[name], executable)
	}
	return err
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
		if !slices.Contains(nodeFiles, entry.Name()) || slices.ContainsFunc(p.files, func(f file) bool { return f.path == name }) {
			continue
		}
		if change.Files = append(change.Files, name); r.DryRun {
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
		if err = os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return false, fmt.Errorf("cannot write %s: %w", target, err)
		}
		err = outfile.WriteBytes(target, f.data, f.mode)
	}
	return true, err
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

// isOutput reports whether an input stands where a node's file would be written.
func (r *run) isOutput(input string) bool {
	if r.Output == "" || !slices.Contains(nodeFiles, filepath.Base(input)) {
		return false
	}
	output, err := os.Stat(r.Output)
	above, aboveErr := os.Stat(filepath.Dir(input) + "/..")
	if err != nil || aboveErr != nil || !os.SameFile(output, above) {
		return false
	}
	folder, _ := filepath.Abs(filepath.Dir(input))
	return slices.ContainsFunc(r.members, func(m *member) bool { return m.Hostname == filepath.Base(folder) })
}
