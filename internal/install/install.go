// Package install puts the image that a node runs on one of its disks. It is the only
// thing that ever formats one.
package install

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/routerd-iso/routerd-iso/bootstrap/blockdev"
	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// stateMount is where the new state filesystem is while it is filled.
const stateMount = "/run/routerd-bootstrap/install"

// source is the running image.
type source struct {
	// iso is the device with its bytes, or "" if there are only its files.
	iso  string
	size int64
}

func findSource() (s source, err error) {
	if s.iso = medium.ReadPlace("/").ISO; s.iso == "" {
		s.size, err = medium.FilesSize(os.DirFS(imageinfo.NodeMedium))
		// The filesystem around them takes room too.
		s.size += s.size/8 + 64<<20
		return s, err
	}
	f, err := os.Open(s.iso)
	if err != nil {
		return s, err
	}
	defer f.Close()
	s.size, err = medium.ISOSize(f)
	return s, err
}

// Options are what the node adds to its image.
type Options struct {
	LockConsole bool
	// Carry fills the state filesystem, which is mounted at dir.
	Carry func(dir string) error
}

// Install writes the disk. The boot loaders come last, so that a disk which boots is whole.
func (t *Target) Install(ctx context.Context, o Options) error {
	if err := t.install(ctx, o); err != nil {
		return fmt.Errorf("cannot install on %s: %w", t.Path, err)
	}
	return nil
}

func (t *Target) install(ctx context.Context, o Options) error {
	env := bootenv.Env{Default: bootenv.A}
	if !t.keep {
		if err := t.layout.Partition(t.disk, t.Size, rand.Text()); err != nil {
			return err
		}
		if err := unix.IoctlSetInt(int(t.disk.Fd()), unix.BLKRRPART, 0); err != nil {
			return fmt.Errorf("the kernel does not take its new partitions: %w", err)
		}
	} else if old, err := bootenv.Read(t.disk); err == nil {
		// The image that the disk has been booting stays, to go back to.
		env.Default, *env.Digest(old.Default) = old.Default.Other(), *old.Digest(old.Default)
		if err := bootenv.Update(t.disk, func(e *bootenv.Env) { e.Next, *e.Digest(env.Default) = "", "" }); err != nil {
			return err
		}
	}
	var err error
	if *env.Digest(env.Default), err = t.fill(ctx, env.Default); err != nil {
		return err
	}
	if err := slots.Flush(t.disk); err != nil {
		return err
	}
	written, err := media.Open(t.layout.Slot(env.Default).Of(t.disk))
	if err == nil {
		_, err = medium.Whole(written)
	}
	if err != nil {
		return fmt.Errorf("the copy of the image is not whole: %w", err)
	}
	if err := t.fillState(ctx, o.Carry); err != nil {
		return err
	}
	return t.layout.WriteLoaders(t.disk, slots.Loaders{From: written, Env: env, LockConsole: o.LockConsole})
}

// fill returns the digest of what it has put in the slot.
func (t *Target) fill(ctx context.Context, slot bootenv.Slot) (string, error) {
	if t.from.iso != "" {
		iso, err := os.Open(t.from.iso)
		if err != nil {
			return "", err
		}
		defer iso.Close()
		return t.layout.Fill(t.disk, slot, io.LimitReader(iso, t.from.size))
	}
	// The files were copied out of their ISO, and so get a filesystem of their own.
	_, err := t.layout.Fill(t.disk, slot, bytes.NewReader(make([]byte, 1<<20)))
	if err = cmp.Or(err, slots.Flush(t.disk)); err != nil {
		return "", err
	}
	device := t.partition(t.layout.Slot(slot))
	if err := mkfs.Ext4On(ctx, device, slot.Name()); err != nil {
		return "", err
	}
	return "files", mounted(device, func(dir string) error { return medium.CopyFiles(dir, os.DirFS(imageinfo.NodeMedium)) })
}

func (t *Target) fillState(ctx context.Context, carry func(dir string) error) error {
	device := t.partition(t.layout.State)
	if _, err := media.Probe(t.layout.State.Of(t.disk)); errors.Is(err, media.ErrUnknown) {
		if err := mkfs.Ext4On(ctx, device, plan.StateLabel); err != nil {
			return err
		}
	}
	return mounted(device, carry)
}

func mounted(device string, use func(dir string) error) error {
	if err := (blockdev.Device{Path: device, Volume: media.Volume{Type: media.Ext4}}).MountWritable(stateMount); err != nil {
		return err
	}
	err := use(stateMount)
	unix.Sync()
	return cmp.Or(err, unix.Unmount(stateMount, 0))
}
