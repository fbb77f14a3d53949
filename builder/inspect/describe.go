// Package inspect looks into finished images: what they hold, whether they are
// whole, and how two of them differ.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	imagefile "github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/internal/built"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/progress"
	"github.com/routerd-iso/routerd-iso/builder/seed"
)

// ErrNotImage marks a file that routerd-iso build did not write.
var ErrNotImage = built.ErrNotImage

// Description says what an image is.
type Description struct {
	Kind     string            `json:"kind"`
	Format   imagefile.Format  `json:"format"`
	Size     int64             `json:"size"`
	Manifest manifest.Manifest `json:"manifest"`
	// Seed is set if the image was customized for one node.
	Seed *seed.Report `json:"seed,omitempty"`
}

// Describe reads the image at path. The error for any other file matches ErrNotImage.
func Describe(ctx context.Context, path string) (*Description, error) {
	img, err := built.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer img.Close()
	d := &Description{Kind: "image", Format: img.Format, Size: img.Size, Manifest: img.Manifest}
	if img.Medium == nil || errors.Is(checkSlot(img), slot.ErrEmpty) {
		return d, nil
	}
	d.Seed, err = seed.Inspect(path)
	return d, err
}

// Print writes the description for a person.
func (d *Description) Print(w io.Writer) error {
	m := d.Manifest
	payload := "none"
	if m.Payload != nil {
		payload = fmt.Sprintf("routerd %s, sha256 %s", cmp.Or(m.Payload.Version, "(no version)"), m.Payload.SHA256)
	}
	rows := [][2]string{
		{"image", fmt.Sprintf("%s %s (%s, %s)", m.Name, m.Release, d.Format, progress.Bytes(d.Size))},
		{"id", m.ID},
		{"time", m.Time.Format(time.RFC3339)},
		{"system", fmt.Sprintf("%s %s %s, %d packages", m.Distro, m.Suite, m.Arch, len(m.Packages))},
		{"kernel", strings.TrimSpace(m.Kernel + " " + strings.Join(m.Inputs.KernelArgs, " "))},
		{"payload", payload},
		{"features", strings.Join(m.Inputs.Features, " ")},
		{"login", m.Inputs.LoginUser},
		{"console", m.Inputs.Console},
		{"trusts", strings.Join(m.Inputs.TrustedKeys, " ")},
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		rows = append(rows, [2]string{"file", fmt.Sprintf("%.12s %9s  %s", m.Files[name].SHA256, progress.Bytes(m.Files[name].Size), name)})
	}
	var text strings.Builder
	for _, row := range rows {
		if row[1] != "" {
			fmt.Fprintf(&text, "%-9s %s\n", row[0]+":", row[1])
		}
	}
	if d.Seed != nil {
		text.WriteString("\nembedded seed\n")
	}
	if _, err := io.WriteString(w, text.String()); err != nil || d.Seed == nil {
		return err
	}
	return d.Seed.Print(w)
}
