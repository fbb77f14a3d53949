package seed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/plan"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

const maxStateSize = 1 << 40

// ParseSize reads the size of a state disk, such as 256M, 1G or 512MiB. As for
// qemu-img, every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789")
	number, err := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64)
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30, "T": 40}[strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(unit), "B"), "I")]
	switch {
	case err != nil || !known:
		return 0, errors.New("a size is a whole number and a unit, such as 256M or 1G")
	case number > maxStateSize>>shift || number<<shift < disk.MinExt4Size:
		return 0, fmt.Errorf("a state disk has from %dM to 1T", disk.MinExt4Size>>20)
	}
	// Hypervisors and clouds count in whole mebibytes.
	return (number<<shift + 1<<20 - 1) &^ (1<<20 - 1), nil
}

// WriteState writes an empty state disk to path, or to stdout if that is "-".
func WriteState(ctx context.Context, path string, size int64, stdout io.Writer) error {
	return writeExt4(ctx, path, stdout, disk.Ext4Options{Label: plan.StateLabel, Size: size, ID: "attached"})
}

// writeExt4 makes the file private: a state disk gains its secrets later.
func writeExt4(ctx context.Context, path string, stdout io.Writer, opts disk.Ext4Options) error {
	const private fs.FileMode = 0o600
	target := path
	if path == "-" {
		// The file is never committed, so it never gets this name.
		target = os.TempDir() + "/routerd-iso-stdout.ext4"
	}
	file, err := outfile.Create(target, private)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := disk.WriteExt4(ctx, file.TempPath(), opts); err != nil {
		return err
	}
	if path != "-" {
		return file.Commit()
	}
	_, err = io.Copy(stdout, file.File)
	return err
}
