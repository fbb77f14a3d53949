// Package fleetdir is what `fleet` and `rollout` share of a fleet's output folder:
// its lock, its manifest and the places of its orders.
package fleetdir

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/routerd-iso/routerd-iso/internal/order"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// The names in the folder. No hostname has an underscore, so no node's folder can take one that does.
const (
	WWW          = "www"
	ManifestFile = "manifest.json"
	KnownHosts   = "known_hosts"
	stagedDir    = "staged_orders"
)

// Published is the order that a node follows.
func Published(hostname string) string { return path.Join(WWW, hostname, order.FileName) }

// Staged is the order that rollout is to publish. It stays until a rollout has
// finished, so one that equals the published order is still on trial.
func Staged(hostname string) string { return path.Join(stagedDir, hostname) }

// Lock keeps every other run out of a folder until unlock is called, or the process ends.
func Lock(dir string) (unlock func(), err error) {
	lock := platform.DirLock(dir)
	locked, err := lock.TryLock()
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", dir, err)
	} else if !locked {
		return nil, Busy(dir)
	}
	return func() { _ = lock.Close() }, nil
}

// Busy is the error for a folder that another run has.
func Busy(dir string) error {
	return fmt.Errorf("cannot use %s: another run of fleet or rollout is using it, or one of deploy; run this again when that has ended", dir)
}
