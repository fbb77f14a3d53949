package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/slot"
	"github.com/routerd-iso/routerd-iso/builder/digest"
	"github.com/routerd-iso/routerd-iso/builder/internal/built"
	"github.com/routerd-iso/routerd-iso/builder/internal/seal"
	"github.com/routerd-iso/routerd-iso/builder/manifest"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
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
	// Unchecked names the parts of the image that no check has covered.
	Unchecked string `json:"unchecked,omitempty"`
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
		v.Unchecked = ""
	} else if !errors.Is(err, fs.ErrNotExist) {
		v.add("checksum", err)
	}
	if len(publicKeys) > 0 {
		v.add("signature", checkSignature(path, publicKeys))
		v.Unchecked = ""
	}
	return v, ctx.Err()
}

func checkMedium(img *built.Image, v *Verdict) {
	if _, err := medium.Check(img.Medium, v.add); err != nil {
		v.add(imageinfo.MediumManifest, err)
	}
	err := checkSlot(img)
	if errors.Is(err, slot.ErrEmpty) {
		err = nil
	}
	v.add(imageinfo.MediumSlot, err)
	const structures = "the partition tables, the boot catalog, the El Torito image, the EFI partition, and the ISO's descriptors and folders"
	_, hasSeal := img.Manifest.Files[medium.LayersFile]
	switch installed := img.Manifest.Inputs.Layout != ""; {
	case img.Medium.Type != media.ISO9660:
		v.Unchecked = "the filesystem that the files were copied to"
	case img.Format.IsDisk() && !installed:
		v.Unchecked = structures + "; the state partition"
	case !hasSeal:
		v.Unchecked = structures
	case installed && bootenv.DiskID(img.Bytes) == "":
		// It was installed from a stick's first partition, which lacks the seal.
		v.Unchecked = "all of the disk but the files of its default slot"
	case installed:
		v.Unchecked = "the disk's partition table, boot loaders, idle slot and state partition"
		fallthrough
	default:
		// The seal covers the files too, and can add nothing once one has failed.
		if v.OK {
			v.add("the bytes outside the files", checkSeal(img))
		}
	}
}

func checkSeal(img *built.Image) error {
	volume, err := medium.ReadVolume(img.Bytes)
	offset, size, noSlot := img.Medium.Extent(imageinfo.MediumSlot)
	if err = cmp.Or(err, noSlot); err != nil {
		return err
	}
	return seal.Check(io.NewSectionReader(img.Bytes, 0, volume.Size), offset, min(size, imageinfo.SlotSize))
}

func checkSlot(img *built.Image) error {
	f, err := img.Medium.Open(imageinfo.MediumSlot)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = slot.Read(f)
	if rest, unread := io.ReadAll(io.LimitReader(f, imageinfo.SlotSize)); unread != nil {
		return unread
	} else if (err == nil || errors.Is(err, slot.ErrEmpty)) && bytes.Count(rest, []byte{0}) != len(rest) {
		return errors.New("its unused part is not blank")
	}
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
	if v.Unchecked != "" {
		fmt.Fprintf(&text, "not checked, without a %s file: %s\n", manifest.SumExtension, v.Unchecked)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
