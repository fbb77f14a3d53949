//go:build !linux

package rootfs

import (
	"context"
	"errors"
	"os/exec"
)

func sandbox(context.Context, bool, ...string) *exec.Cmd {
	return &exec.Cmd{Err: errors.New("cannot install packages without Linux")}
}
