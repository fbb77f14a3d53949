package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
)

// The names in each node's folder.
const (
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
	// Order is the version of a follower's order, which is Staged if rollout has yet to publish it.
	Order  int64 `json:"order_version,omitempty"`
	Staged bool  `json:"staged,omitempty"`

	// disowned are the names that the node no longer has, whether or not their files were there.
	disowned []string
}

func (r *run) write(ctx context.Context) ([]Change, error) {
	// This comes first, so that a run which is cut short leaves no file unlisted.
	if err := r.saveLedger(); err != nil {
		return nil, err
	}
	// No order may name an image that is not there yet.
	if err := r.publishImages(); err != nil {
		return nil, err
	}
	count := len(r.members)
	changes, records, hosts, sealed := make([]Change, count), make([]fleetdir.Node, count), make([]string, count), make([]sealing, count)
	defer r.outlast(ctx, records)
	err := r.each(ctx, func(i int, m *member) (err error) {
		changes[i], err = r.writeNode(m)
		records[i], hosts[i], sealed[i] = m.receipt.Record, m.knownHost, m.receipt.Sealed
		return err
	})
	// The bundles that a failed run did write are kept too.
	if err := cmp.Or(err, r.saveSealed(sealed, records, err == nil)); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.writeKnownHosts(hosts), r.writeManifest(records)); err != nil {
		return nil, err
	}
	r.saveReceipts()
	return slices.Concat(changes, dropped(r.previous, changes)), r.forget(changes)
}

func (r *run) writeNode(m *member) (Change, error) {
	if record := &m.receipt.Record; m.redeemed {
		return Change{Hostname: record.Hostname, Status: Unchanged, Order: version(record.Order)}, nil
	}
	p, err := r.prepareAgain(m)
	if err != nil {
		return Change{}, err
	}
	change, err := r.updateNode(p)
	err = cmp.Or(err, m.receipt.close(p))
	mkfs.Recycle(p.seedDisk)
	return change, err
}

func (r *run) writeManifest(records []fleetdir.Node) error {
	data, err := fleetdir.Encode(records)
	if err != nil {
		return err
	}
	return r.update(file{fleetdir.ManifestFile, data, public})
}

// forget takes removed files off the ledger: their names are free for the operator's own.
func (r *run) forget(changes []Change) error {
	for _, change := range changes {
		for _, name := range change.disowned {
			delete(r.owned, name)
		}
	}
	return r.saveLedger()
}

func dropped(previous map[string]fleetdir.Following, current []Change) (changes []Change) {
	for _, change := range current {
		delete(previous, change.Hostname)
	}
	for _, hostname := range slices.Sorted(maps.Keys(previous)) {
		changes = append(changes, Change{Hostname: hostname, Status: Dropped})
	}
	return changes
}

// hold keeps a checked node for writing, while there is room.
func (r *run) hold(m *member, p *prepared) {
	const room, overhead = 128 << 20, 4 << 10
	if p == nil || r.checkOnly {
		return
	}
	size := overhead + 2*len(p.seed.Files[seed.UserDataFile])
	for _, f := range p.files {
		size += len(f.data)
	}
	// Of the parsed user-data, which is larger than all the rest, the manifest needs only this.
	p.seed.Document = &userdata.Document{SHA256: p.seed.Document.SHA256, Size: p.seed.Document.Size}
	if p.source = nil; r.held.Add(int64(size)) <= room {
		m.checked = p
	}
}

func (r *run) prepareAgain(m *member) (*prepared, error) {
	if p := m.checked; p != nil {
		m.checked = nil
		return p, p.render()
	}
	c := r.checker(m)
	p := c.finish(c.gather())
	if p == nil {
		return nil, fmt.Errorf("cannot finish: an input changed during the run: %w", c.problems)
	}
	// If one has changed, the checks that the receipt stands for saw something else.
	if again := c.openReceipt(p, m.receipt.Problems); again.key != m.receipt.key {
		m.receipt.key = fingerprint{}
	}
	return p, p.render()
}

// updateNode writes a bundle before the seed or the order that points to it.
func (r *run) updateNode(p *prepared) (Change, error) {
	change := Change{Hostname: p.Hostname, Status: Created}
	files := p.files
	if p.orders != nil {
		files = append(slices.Clip(files), p.orders.file)
		change.Order, change.Staged = max(version(p.orders.Order), version(p.orders.Staged)), p.orders.Staged != nil
	}
	made := r.startFolders(p.Hostname, files)
	var existing []fs.DirEntry
	if !slices.Contains(made, p.Hostname) {
		existing, _ = os.ReadDir(filepath.Join(r.Output, p.Hostname))
	}
	for _, f := range files {
		write := r.put
		if slices.Contains(made, path.Dir(f.path)) {
			write = r.putNew
		} else if r.has(f) {
			continue
		}
		if err := write(f); err != nil {
			return change, err
		}
		change.Files = append(change.Files, f.path)
	}
	change.disowned = r.obsolete(p)
	for _, name := range change.disowned {
		if _, err := os.Lstat(filepath.Join(r.Output, name)); err != nil {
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

// obsolete returns the files of earlier runs that the node no longer has.
func (r *run) obsolete(p *prepared) (names []string) {
	for _, name := range r.ownedIn[p.Hostname] {
		// An edited ledger may have "host/..".
		if name == path.Clean(name) && !slices.ContainsFunc(p.files, func(f file) bool { return f.path == name }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if (p.orders == nil || !p.orders.keepStaged) && r.hasStaged(p.Hostname) {
		names = append(names, fleetdir.Staged(p.Hostname))
	}
	return names
}
