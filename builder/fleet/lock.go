package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
)

// open locks the output folder, if there is one yet, and reads what earlier runs left.
func (r *run) open() (err error) {
	if !r.DryRun {
		if r.unlock, err = fleetdir.Lock(r.Output); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		r.isNew = r.unlock == nil
	}
	r.ledger, err = readLedger(r.Output)
	return err
}

// create makes and locks the output folder, if open found none.
func (r *run) create() (err error) {
	if !r.isNew {
		return nil
	}
	if err := os.MkdirAll(r.Output, 0o755); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.Output, errors.Unwrap(err))
	}
	if r.unlock, err = fleetdir.Lock(r.Output); err != nil {
		return err
	}
	return r.overtaken()
}

// overtaken returns an error if another run has begun to write the folder, which open did not find.
func (r *run) overtaken() error {
	if _, err := os.Lstat(filepath.Join(r.Output, ledgerFile)); err == nil && r.isNew {
		return fleetdir.Busy(r.Output)
	}
	return nil
}

func (r *run) close() {
	if r.receipts.cache != nil {
		r.receipts.cache.Close()
	}
	if r.unlock != nil {
		r.unlock()
	}
}
