package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// ledgerFile lists the files in nodes' folders that a run may replace or remove.
// The manifest cannot: it is written last, and forgets a node that was dropped.
const ledgerFile = ".routerd-fleet-files"

// ledger is what earlier runs left in the output folder.
type ledger struct {
	// previous holds the nodes of the last finished run, by hostname.
	previous map[string]fleetdir.Following
	// owned holds paths relative to the output folder.
	owned map[string]bool
	// ownedIn lists those that each folder had when the run began.
	ownedIn map[string][]string
	// sealed is the content of sealedFile.
	sealed map[string]string
}

func readLedger(output string) (ledger, error) {
	l := ledger{previous: map[string]fleetdir.Following{}, owned: map[string]bool{}, ownedIn: map[string][]string{}}
	nodes, err := fleetdir.Read[listedNode](output)
	if errors.Is(err, fleetdir.ErrNoManifest) {
		return l, fmt.Errorf("%w; remove it, or write to another folder", err)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, err
	}
	if l.sealed, err = readSealed(output); err != nil {
		return l, err
	}
	for _, node := range nodes {
		l.previous[node.Hostname] = node.Following
		for _, f := range node.Files {
			if path.Dir(f.Path) == node.Hostname {
				l.owned[f.Path] = true
			}
		}
	}
	data, err := os.ReadFile(filepath.Join(output, ledgerFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, fmt.Errorf("cannot %w", err)
	}
	for name := range strings.FieldsSeq(string(data)) {
		l.owned[name] = true
	}
	for name := range l.owned {
		dir := path.Dir(name)
		l.ownedIn[dir] = append(l.ownedIn[dir], name)
	}
	return l, nil
}

func (r *run) saveLedger() error {
	return r.update(file{ledgerFile, []byte(strings.Join(slices.Sorted(maps.Keys(r.owned)), "\n") + "\n"), public})
}

// claimFiles adds each node's files to those owned, and refuses one that is
// there already and is somebody else's.
func (r *run) claimFiles() (problems diag.List) {
	for _, m := range r.members {
		for _, name := range m.receipt.Names {
			if r.owned[name] {
				continue
			}
			if r.owned[name] = true; r.isNew {
				continue
			}
			target := filepath.Join(r.Output, name)
			if _, err := os.Lstat(target); err == nil {
				problem := diag.Errorf(code.FleetInvalid, "this run would overwrite %s, which no earlier run wrote", target)
				problems = append(problems, m.at("hostname", problem.WithHint("move it, or write to another folder")))
			}
		}
	}
	return problems
}

// isOutput reports whether an input is a node's folder, or a file that an earlier run wrote there.
func (r *run) isOutput(input string) bool {
	if r.checkOnly || r.isNew {
		return false
	}
	input, _ = filepath.Abs(input)
	name := filepath.Base(input)
	if !r.hostnames[name] {
		name = path.Join(filepath.Base(filepath.Dir(input)), name)
		if !r.owned[name] {
			return false
		}
	}
	inputInfo, inputErr := os.Stat(input)
	outputInfo, outputErr := os.Stat(filepath.Join(r.Output, name))
	return inputErr == nil && outputErr == nil && os.SameFile(inputInfo, outputInfo)
}
