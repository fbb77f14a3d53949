package rollout

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/builder/outfile"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// folder is a fleet's output folder, while it is locked.
type folder struct {
	dir      string
	manifest []fleetdir.Node
	staged   []*Node
	files    fleetdir.Files
}

// readFolder refuses a folder in which any staged order is not fit to be published.
func readFolder(dir string) (f *folder, err error) {
	f = &folder{dir: dir, files: fleetdir.Files{}}
	if f.manifest, err = fleetdir.Read[fleetdir.Node](dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; give the folder that 'routerd-iso fleet --stage -o' wrote", err)
	} else if err != nil {
		return nil, err
	}
	for i := range f.manifest {
		record := &f.manifest[i]
		if n, err := f.readStaged(record); err != nil {
			return nil, fmt.Errorf("cannot use the staged order of %s: %w; run 'routerd-iso fleet --stage' again", record.Hostname, err)
		} else if n != nil {
			f.staged = append(f.staged, n)
		}
	}
	return f, nil
}

// readStaged returns nil if the node has no staged order.
func (f *folder) readStaged(record *fleetdir.Node) (*Node, error) {
	data, err := os.ReadFile(filepath.Join(f.dir, fleetdir.Staged(record.Hostname)))
	if errors.Is(err, fs.ErrNotExist) && record.Staged == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	o, err := order.Parse(data)
	if err != nil {
		return nil, err
	}
	n := &Node{Hostname: record.Hostname, Order: o.Version, State: Staged, record: record, wanted: fleetdir.Describe(o), file: data}
	current, _ := os.ReadFile(f.published(n)) // A new node has none.
	if bytes.Equal(current, data) {
		n.State = Published
	}
	switch newest, _ := order.Parse(current); {
	case o.Node != record.Hostname:
		return nil, errors.New("it is for another node")
	case newest.Version > o.Version:
		return nil, errors.New("it is older than the published one")
	case n.State == Staged && (record.Staged == nil || *record.Staged != *n.wanted):
		return nil, errors.New("the manifest does not list it, as after a run of fleet that did not finish")
	}
	return n, f.files.Check(filepath.Dir(f.published(n)), o)
}

func (f *folder) published(n *Node) string {
	return filepath.Join(f.dir, fleetdir.Published(n.Hostname))
}

// publish puts a wave's orders into www/, and then into the manifest.
func (f *folder) publish(wave []*Node) error {
	for _, n := range wave {
		if n.State == Staged {
			fleetdir.AwaitNewStamp(f.published(n))
			if err := outfile.WriteBytes(f.published(n), n.file, 0o644); err != nil {
				return err
			}
		}
		n.State, n.record.Order, n.record.Staged = Published, n.wanted, nil
	}
	data, err := fleetdir.Encode(f.manifest)
	if err != nil {
		return fmt.Errorf("cannot write the manifest: %w", err)
	}
	return outfile.WriteBytes(filepath.Join(f.dir, fleetdir.ManifestFile), data, 0o644)
}

func (f *folder) unstage(nodes []*Node) error {
	for _, n := range nodes {
		if err := os.Remove(filepath.Join(f.dir, fleetdir.Staged(n.Hostname))); err != nil {
			return fmt.Errorf("cannot %w", err)
		}
	}
	return nil
}
