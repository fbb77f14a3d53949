package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/bootstrap/source"
	"github.com/routerd-iso/routerd-iso/bootstrap/state"
	"github.com/routerd-iso/routerd-iso/internal/atomicfile"
	"github.com/routerd-iso/routerd-iso/internal/decide"
)

// keptSeedDir, on a state disk, has the files of a NoCloud seed for a node that finds no other.
const keptSeedDir = "seed"

// carry writes all that makes the node itself to a new state filesystem, which is mounted at dir.
// With no dir it only checks that the node is ready for that.
func (a *applier) carry(f *decide.Facts, dir string) error {
	d := decide.Decide(*f)
	if !d.Final || f.Seed.Missing || d.Record.Run == nil {
		return errors.New("the node does not know yet who it is; see routerd-bootstrap status")
	}
	if dir == "" {
		return nil
	}
	writable, err := state.Open(dir)
	if err != nil {
		return err
	}
	disk := &stateDisk{host: a.host, dir: dir, writable: writable}
	wanted := a.claimFor(f, d)
	problems := slices.Concat(writable.Claim(wanted.identity), disk.saveLogin(wanted), disk.saveConfigs(keepsakeFor(f, d), true))
	if i := slices.IndexFunc(problems, func(p diag.Problem) bool { return p.Severity == diag.Error }); i >= 0 {
		return problems[i]
	}
	return keepSeed(dir, f.Seed.Content)
}

// keepSeed leaves out a cloud's, which is there at every boot.
func keepSeed(stateDir string, seed *source.Seed) error {
	if seed.Provider != source.NoCloud && seed.Provider != source.ConfigDrive {
		return nil
	}
	dir := filepath.Join(stateDir, keptSeedDir)
	err := os.MkdirAll(dir, 0o700)
	for name, data := range map[string][]byte{"meta-data": seed.Meta.Marshal(), "user-data": seed.UserData, "vendor-data": seed.VendorData, "network-config": seed.Network} {
		err = cmp.Or(err, atomicfile.Write(filepath.Join(dir, name), data, 0o600, atomicfile.Durable))
	}
	if err != nil {
		return fmt.Errorf("cannot keep the seed on the state disk: %w", err)
	}
	return nil
}

// keptSeed returns the seed on a state disk, whose files may be nil, or else none.
func keptSeed(disk fs.FS, none *source.Seed) *source.Seed {
	if disk == nil {
		return none
	}
	files, _ := fs.Sub(disk, keptSeedDir) // The name is a valid one.
	if _, err := fs.Stat(files, "meta-data"); err != nil {
		return none
	}
	seed, _ := source.Find(source.Places{NoCloud: []source.Volume{{Name: "the state disk", Files: files}}})
	seed.Problems = slices.Concat(none.Problems, seed.Problems)
	return seed
}

func (h *Host) keepEmbeddedSeed() error {
	f, err := os.Open(h.path(imageinfo.NodeMedium + "/" + imageinfo.MediumSlot))
	if err != nil {
		return nil
	}
	defer f.Close()
	content, err := slot.Read(f)
	if errors.Is(err, slot.ErrEmpty) {
		return nil
	} else if err != nil {
		return err
	}
	seed, _ := source.Find(source.Places{Embedded: content.Seed})
	return keepSeed(h.path(stateDir), seed)
}
