package vm

import (
	"errors"
	"io/fs"
)

// ErrStopped means that the machine went off while something waited for it.
var ErrStopped = errors.New("the guest is powered off")

// ErrRestarted means that the guest restarted before a command in it had ended.
var ErrRestarted = errors.New("the guest restarted")

var errNotDisk = errors.New("it is not a disk image; 'routerd-iso seed' makes one from user-data or a config")

// pathless drops the path from an error whose message will name it anyway.
func pathless(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
