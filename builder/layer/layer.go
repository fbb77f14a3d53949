// Package layer writes the stacked filesystems that make up a node's root.
package layer

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/cache"
	"github.com/routerd-iso/routerd-iso/builder/proc"
	"github.com/routerd-iso/routerd-iso/internal/platform"
)

// The files of a layer.
const (
	SquashFile = "layer.squashfs"
	TarFile    = "layer.tar"
	IndexFile  = "index.json"
)

// Options says how to store a layer. It is part of the layer's cache key.
type Options struct {
	Squash, Tar bool
	// Level is zstd's.
	Level int
	// Time is every file's modification time.
	Time time.Time
}

// AddFunc adds one entry, after its parent. Its name has no leading "./".
type AddFunc = func(hdr *tar.Header, content io.Reader) error

// Write stores in dir the entries that fill adds, and their Index.
func Write(ctx context.Context, dir string, o Options, fill func(AddFunc) error) error {
	var outputs []io.Writer
	closeTar := func() error { return nil }
	if o.Tar {
		f, err := os.Create(filepath.Join(dir, TarFile))
		if err != nil {
			return err
		}
		defer f.Close()
		outputs, closeTar = append(outputs, f), f.Close
	}
	index := Index{}
	write := func(outputs ...io.Writer) error { return writeTar(io.MultiWriter(outputs...), o.Time, index, fill) }
	var err error
	if o.Squash {
		err = squash(ctx, filepath.Join(dir, SquashFile), o, func(w io.Writer) error { return write(append(outputs, w)...) })
	} else {
		err = write(outputs...)
	}
	if err != nil {
		return err
	}
	return errors.Join(closeTar(), cache.WriteJSON(dir, IndexFile, index))
}

func squash(ctx context.Context, path string, o Options, write func(io.Writer) error) error {
	epoch := strconv.FormatInt(o.Time.Unix(), 10)
	// Reading a tar, mksquashfs 4.5 ignores -root-time and -root-uid: the root folder
	// would get the time of day and the caller's ids.
	cmd := proc.Command(ctx, "mksquashfs", "-", path, "-tar", "-noappend", "-quiet", "-no-progress", "-exit-on-error",
		"-mem", "256M", "-mkfs-time", epoch, "-all-time", epoch, "-root-mode", "755", "-root-uid", "0", "-root-gid", "0",
		"-comp", "zstd", "-Xcompression-level", strconv.Itoa(o.Level))
	if os.Geteuid()+os.Getegid() != 0 && proc.Run(platform.AsOwnRoot(proc.Command(ctx, "true"))) == nil {
		platform.AsOwnRoot(cmd)
	}
	return proc.Feed(cmd, write)
}

func writeTar(w io.Writer, modified time.Time, index Index, fill func(AddFunc) error) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	tw := tar.NewWriter(buffered)
	buf := make([]byte, 128<<10)
	err := fill(func(hdr *tar.Header, content io.Reader) error {
		index.add(hdr)
		if err := tw.WriteHeader(normalize(hdr, modified)); err != nil || hdr.Typeflag != tar.TypeReg || hdr.Size == 0 {
			return err
		}
		n, err := io.CopyBuffer(tw, io.LimitReader(content, hdr.Size), buf)
		if err == nil && n != hdr.Size {
			return fmt.Errorf("cannot add /%s: it shrank while being read", hdr.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := tw.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// normalize keeps only what is the same in every build.
func normalize(hdr *tar.Header, modified time.Time) *tar.Header {
	const capability = "SCHILY.xattr.security.capability"
	out := &tar.Header{
		Typeflag: hdr.Typeflag, Name: hdr.Name, Linkname: hdr.Linkname, Size: hdr.Size, Mode: hdr.Mode & 0o7777,
		Uid: hdr.Uid, Gid: hdr.Gid, Devmajor: hdr.Devmajor, Devminor: hdr.Devminor,
		ModTime: modified, Format: tar.FormatPAX,
	}
	if value, ok := hdr.PAXRecords[capability]; ok {
		out.PAXRecords = map[string]string{capability: value}
	}
	return out
}
