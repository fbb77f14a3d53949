package image

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// Format is a kind of output, and its file name extension.
type Format string

// The formats.
const (
	ISO   Format = "iso"
	Raw   Format = "raw"
	QCOW2 Format = "qcow2"
	VHD   Format = "vhd"
	VMDK  Format = "vmdk"
	Tar   Format = "tar"
	// Netboot is a folder: the kernel, the initramfs files and a script for iPXE.
	Netboot Format = "netboot"
)

// Formats returns every format.
func Formats() []Format { return []Format{ISO, Raw, QCOW2, VHD, VMDK, Tar, Netboot} }

// ParseFormats reads a list such as "iso,raw".
func ParseFormats(list string) ([]Format, error) {
	var formats []Format
	for name := range strings.SplitSeq(list, ",") {
		f := Format(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(Formats(), f) {
			return nil, fmt.Errorf("unknown format %q: the choices are iso, raw, qcow2, vhd, vmdk, tar and netboot", name)
		}
		if !slices.Contains(formats, f) {
			formats = append(formats, f)
		}
	}
	return formats, nil
}

// IsDisk reports whether the format is a cloud's disk, with a state partition.
func (f Format) IsDisk() bool { return f != ISO && f != Tar && f != Netboot }

// NeedsQEMU reports whether Convert runs qemu-img for the format.
func (f Format) NeedsQEMU() bool { return f == QCOW2 || f == VMDK }

// Convert writes the raw disk at path, which this medium wrote, to w in a disk format.
func (m *Medium) Convert(ctx context.Context, w io.Writer, path string, format Format) error {
	if format.NeedsQEMU() {
		// A VMDK records its own file name.
		converted := filepath.Join(m.o.WorkDir, "disk."+string(format))
		defer os.Remove(converted)
		args := []string{"convert", "-f", "raw", "-O", string(format), path, converted}
		if format == VMDK {
			args = append(args, "-o", "subformat=streamOptimized")
		}
		if err := proc.Run(proc.Command(ctx, "qemu-img", args...)); err != nil {
			return err
		}
		path = converted
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if format == VMDK {
		if err := fixContentID(f, m.ID); err != nil {
			return err
		}
	}
	size, err := io.CopyBuffer(w, struct{ io.Reader }{f}, make([]byte, 1<<20))
	if err != nil || format != VHD {
		return err
	}
	if size%mebibyte != 0 {
		return fmt.Errorf("this version of xorriso wrote a disk of %d bytes, and Azure takes only whole MiB", size)
	}
	_, err = w.Write(vhdFooter(size, m.o.Time, m.ID))
	return err
}

var contentID = regexp.MustCompile(`(?m)^CID=[0-9a-f]+$`)

// fixContentID replaces the random number in a VMDK's descriptor.
func fixContentID(f *os.File, id string) error {
	const start, length = 512, 20 * 512
	descriptor := make([]byte, length)
	if _, err := f.ReadAt(descriptor, start); err != nil {
		return err
	}
	text, _, _ := bytes.Cut(descriptor, []byte{0})
	if !contentID.Match(text) {
		return errors.New("cannot find the descriptor in the VMDK that qemu-img wrote")
	}
	fixed := make([]byte, length)
	copy(fixed, contentID.ReplaceAll(text, []byte("CID="+id[:8])))
	_, err := f.WriteAt(fixed, start)
	return err
}

// vhdFooter is all that a fixed VHD adds to a raw disk. qemu-img's has the time
// of day and a random id.
func vhdFooter(size int64, created time.Time, id string) []byte {
	be := binary.BigEndian
	b := []byte("conectix")
	b = be.AppendUint32(b, 2)          // features
	b = be.AppendUint32(b, 0x10000)    // format version
	b = be.AppendUint64(b, ^uint64(0)) // no dynamic header
	b = be.AppendUint32(b, uint32(max(0, created.Unix()-time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Unix())))
	b = append(b, "qem2\x00\x05\x00\x03Wi2k"...) // a creator whose size field readers trust
	b = be.AppendUint64(b, uint64(size))
	b = be.AppendUint64(b, uint64(size))
	b = append(b, 0xff, 0xff, 16, 255) // the largest geometry, which says the same
	b = be.AppendUint32(b, 2)          // fixed
	checksumAt := len(b)
	unique, _ := hex.DecodeString(id) // Stage made it
	b = append(be.AppendUint32(b, 0), unique...)
	b = append(b, make([]byte, 512-len(b))...)
	var sum uint32
	for _, c := range b {
		sum += uint32(c)
	}
	be.PutUint32(b[checksumAt:], ^sum)
	return b
}
