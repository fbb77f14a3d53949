package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
)

// file is something to upload. Its name has its digest between prefix and suffix.
type file struct {
	digest.Sum
	kind, prefix, suffix string
	open                 func() (io.ReadCloser, error)
}

func isoFile(path, prefix, suffix string) (*file, error) {
	sum, err := digest.File(path)
	if err != nil {
		return nil, fmt.Errorf("cannot %w", err)
	}
	return &file{sum, "iso", prefix, suffix, func() (io.ReadCloser, error) { return os.Open(path) }}, nil
}

func imageFile(path string) (*file, error) {
	iso, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot %w", err)
	}
	defer iso.Close()
	info, err := iso.Stat()
	if volume, _ := medium.ReadVolume(iso); err != nil || !volume.Is("") {
		return nil, errors.New("cannot deploy " + path + ": it is not an ISO from routerd-iso")
	} else if volume.Size > info.Size() {
		return nil, errors.New("cannot deploy " + path + ": it is cut short")
	}
	return isoFile(path, "routerd-", ".iso")
}

// nodeFile returns nil if the node has none of that name.
func nodeFile(dir string, record fleetdir.Node, name string) (*file, error) {
	i := slices.IndexFunc(record.Files, func(f fleetdir.File) bool { return f.Path == record.Hostname+"/"+name })
	if i < 0 {
		return nil, nil
	}
	path := filepath.Join(dir, record.Files[i].Path)
	f, err := isoFile(path, record.Hostname+"-", "-"+name)
	if err == nil && f.SHA256 != record.Files[i].SHA256 {
		return nil, errors.New(path + " is not what fleet wrote; run that again")
	}
	return f, err
}

func (s *shelves) stateFile(size int64) (*file, error) {
	if s.states[size] == nil {
		disk, err := mkfs.Ext4(mkfs.Ext4Options{Label: plan.StateLabel, Size: size, ID: "attached"})
		if err != nil {
			return nil, err
		}
		data := disk.QCOW2()
		s.states[size] = &file{digest.Bytes(data), "import", "routerd-state-", ".qcow2", func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
	}
	return s.states[size], nil
}
