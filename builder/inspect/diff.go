package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/internal/built"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/builder/lock"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/progress"
)

// Difference is how B differs from A. For a lock only the packages are known.
type Difference struct {
	Settings []lock.Change `json:"settings"`
	Packages []lock.Change `json:"packages"`
	Payload  *lock.Change  `json:"payload,omitempty"`
	Overlay  []lock.Change `json:"overlay"`
	// Size is that of the images or, if either is a lock, of the packages to download.
	Size struct {
		From int64 `json:"from"`
		To   int64 `json:"to"`
	} `json:"size"`
}

// side is an image or a lock.
type side struct {
	manifest.Manifest
	// size is 0 for a lock.
	size int64
}

func (s side) packages() []lock.Package { return slices.Concat(s.Packages, s.BootPackages) }

func (s side) downloadSize() (size int64) {
	for _, p := range s.packages() {
		size += p.Size
	}
	return size
}

// Diff compares two files, each an image or a lock.
func Diff(ctx context.Context, pathA, pathB string) (*Difference, error) {
	a, err := readSide(ctx, pathA)
	if err != nil {
		return nil, err
	}
	b, err := readSide(ctx, pathB)
	if err != nil {
		return nil, err
	}
	images := a.size > 0 && b.size > 0
	d := &Difference{Settings: changes(a.settings(images), b.settings(images)), Packages: lock.Diff(a.packages(), b.packages()), Overlay: []lock.Change{}}
	if !images {
		d.Size.From, d.Size.To = a.downloadSize(), b.downloadSize()
		return d, nil
	}
	d.Size.From, d.Size.To = a.size, b.size
	d.Overlay = changes(overlayFiles(a.Overlay), overlayFiles(b.Overlay))
	if from, to := a.payload(), b.payload(); from != to {
		d.Payload = &lock.Change{Name: "routerd", From: from, To: to}
	}
	return d, nil
}

func readSide(ctx context.Context, path string) (side, error) {
	img, err := built.Open(ctx, path)
	if err == nil {
		img.Close()
		return side{img.Manifest, img.Size}, nil
	} else if !errors.Is(err, ErrNotImage) {
		return side{}, err
	}
	l, err := lock.Read(path)
	if err != nil {
		return side{}, fmt.Errorf("cannot compare %s, which is neither an image nor a lock: %w", path, errors.Unwrap(err))
	}
	return side{Manifest: manifest.Manifest{
		Distro: l.Distro, Suite: l.Suite, Arch: l.Arch, Kernel: l.KernelVersion(), Packages: l.Packages, BootPackages: l.BootPackages,
		Inputs: manifest.Inputs{Features: l.Features},
	}}, nil
}

func (s side) settings(image bool) map[string]string {
	settings := map[string]string{"distro": s.Distro, "suite": s.Suite, "arch": s.Arch, "kernel": s.Kernel, "features": strings.Join(s.Inputs.Features, " ")}
	if in := s.Inputs; image {
		maps.Copy(settings, map[string]string{
			"name": s.Name, "release": s.Release, "engine": in.Engine, "keep": strings.Join(in.Keep, " "), "hardware": in.Hardware, "console": in.Console,
			"kernel_args": strings.Join(in.KernelArgs, " "), "login_user": in.LoginUser, "trusted_keys": strings.Join(in.TrustedKeys, " "),
			"require_signature": strconv.FormatBool(in.RequireSignature),
		})
	}
	return settings
}

func (s side) payload() string {
	if s.Payload == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("%s sha256:%.12s", s.Payload.Version, s.Payload.SHA256))
}

func overlayFiles(files []layer.File) map[string]string {
	described := map[string]string{}
	for _, f := range files {
		switch {
		case f.Dir:
			described["/"+f.Path+"/"] = fmt.Sprintf("%04o", f.Mode)
		case f.Link != "":
			described["/"+f.Path] = "link to " + f.Link
		default:
			described["/"+f.Path] = fmt.Sprintf("%04o sha256:%.12s", f.Mode, f.SHA256)
		}
	}
	return described
}

func changes(from, to map[string]string) []lock.Change {
	all := maps.Clone(from)
	maps.Copy(all, to)
	found := []lock.Change{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if from[name] != to[name] {
			found = append(found, lock.Change{Name: name, From: from[name], To: to[name]})
		}
	}
	return found
}

// Print writes the difference for a person.
func (d *Difference) Print(w io.Writer) error {
	var payload []lock.Change
	if d.Payload != nil {
		payload = append(payload, *d.Payload)
	}
	text := section("settings", d.Settings) + section("packages", d.Packages) + section("payload", payload) + section("overlay", d.Overlay)
	sign := "+"
	if d.Size.To < d.Size.From {
		sign = ""
	}
	_, err := fmt.Fprintf(w, "%ssize: %s -> %s (%s%s)\n", cmp.Or(text, "the contents are the same\n"),
		progress.Bytes(d.Size.From), progress.Bytes(d.Size.To), sign, progress.Bytes(d.Size.To-d.Size.From))
	return err
}

func section(title string, items []lock.Change) string {
	if len(items) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(title + ":\n")
	for _, item := range items {
		text.WriteString("  " + item.String() + "\n")
	}
	return text.String()
}
