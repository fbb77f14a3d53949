package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	imagefile "github.com/routerd-iso/routerd-iso/builder/image"
	"github.com/routerd-iso/routerd-iso/builder/internal/built"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/sign"
)

// Check is one part of an image that Verify read.
type Check struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Problem is empty if the part is whole.
	Problem string `json:"problem,omitempty"`
}

// Verdict is the outcome of Verify.
type Verdict struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

func (v *Verdict) add(name string, err error) {
	check := Check{Name: name, OK: err == nil}
	if err != nil {
		check.Problem, v.OK = err.Error(), false
	}
	v.Checks = append(v.Checks, check)
}

// Verify checks an image against the manifest inside it, and against the checksum
// beside it if there is one. Given public keys, it also demands their signature.
func Verify(ctx context.Context, path string, publicKeys []string) (*Verdict, error) {
	img, err := built.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer img.Close()
	v := &Verdict{OK: true}
	switch {
	case img.Medium != nil:
		checkMedium(img, v)
	case img.Manifest.Image != nil:
		v.add("manifest", checkFile(path, img.Manifest.Image.SHA256))
	default:
		v.add("manifest", errors.New("it has no digest of the image"))
	}
	if line, err := built.ReadBeside(path+manifest.SumExtension, 1<<20); err == nil {
		want, _, _ := strings.Cut(strings.TrimLeft(string(line), "\ufeff\\"), " ")
		v.add("checksum", checkFile(path, want))
	} else if !errors.Is(err, fs.ErrNotExist) {
		v.add("checksum", err)
	}
	if len(publicKeys) > 0 {
		v.add("signature", checkSignature(path, publicKeys))
	}
	return v, ctx.Err()
}

func checkMedium(img *built.Image, v *Verdict) {
	marker, err := built.ReadSmall(img.Medium, imagefile.MarkerPath(img.Manifest.ID), 4096)
	if err == nil {
		err = compare(digest.Bytes(img.ManifestData), string(marker))
	}
	v.add(imageinfo.MediumManifest, err)
	for _, name := range slices.Sorted(maps.Keys(img.Manifest.Files)) {
		v.add(name, checkMember(img, name))
	}
	if err = checkSlot(img); errors.Is(err, slot.ErrEmpty) {
		err = nil
	}
	v.add(imageinfo.MediumSlot, err)
}

func checkMember(img *built.Image, name string) error {
	f, err := img.Medium.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	sum, err := digest.Reader(f)
	if err != nil {
		return err
	}
	return compare(sum, img.Manifest.Files[name].SHA256)
}

func checkSlot(img *built.Image) error {
	f, err := img.Medium.Open(imageinfo.MediumSlot)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = slot.Read(f)
	return err
}

func checkFile(path, want string) error {
	sum, err := digest.File(path)
	if err != nil {
		return err
	}
	return compare(sum, want)
}

func compare(got digest.Sum, want string) error {
	want, ok := digest.Parse(want)
	if !ok {
		return errors.New("the recorded digest is not a SHA-256")
	}
	if got.SHA256 != want {
		return fmt.Errorf("its SHA-256 is %s, not %s", got.SHA256, want)
	}
	return nil
}

func checkSignature(path string, publicKeys []string) error {
	signature, err := built.ReadBeside(path+sign.Extension, 1<<20)
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return sign.Verify(publicKeys, f, signature)
}

// Print writes one line for each check.
func (v *Verdict) Print(w io.Writer) error {
	var text strings.Builder
	for _, check := range v.Checks {
		if check.OK {
			fmt.Fprintf(&text, "ok      %s\n", check.Name)
		} else {
			fmt.Fprintf(&text, "FAILED  %s: %s\n", check.Name, check.Problem)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
