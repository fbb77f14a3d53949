package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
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
	return keepSeed(dir, f)
}

func keepSeed(stateDir string, f *decide.Facts) (err error) {
	seed, dir := *f.Seed.Content, filepath.Join(stateDir, keptSeedDir)
	seed.DiskUserData = f.Identity.DiskUserData
	for name, data := range seed.Files() {
		err = cmp.Or(err, os.MkdirAll(dir, 0o700), atomicfile.Write(filepath.Join(dir, name), data, 0o600, atomicfile.Durable))
	}
	if err != nil {
		return fmt.Errorf("cannot keep the seed on the state disk: %w", err)
	}
	return nil
}

// keepEmbeddedSeed is for before an upgrade, which leaves behind what customize has put in the image.
func (h *Host) keepEmbeddedSeed(f *decide.Facts) error {
	file, err := os.Open(h.path(imageinfo.NodeMedium + "/" + imageinfo.MediumSlot))
	if err != nil {
		return nil
	}
	defer file.Close()
	if _, err := slot.Read(file); errors.Is(err, slot.ErrEmpty) {
		return nil
	}
	return keepSeed(h.path(stateDir), f)
}
