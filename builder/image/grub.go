package image

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/distro"
)

//go:embed grub.cfg.tmpl
var grubTemplate string

// grubConfig returns the boot menu. Its first entry is the default.
func grubConfig(title, id string, args []string) ([]byte, error) {
	type entry struct {
		Title string
		Args  []string
	}
	// The last console is the one that gets systemd's messages.
	own := []string{early.IDArg + "=" + id, "console=tty0", "console=ttyS0,115200n8", "panic=30"}
	tmpl, err := template.New("grub.cfg").Funcs(template.FuncMap{"quote": grubQuote}).Parse(grubTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = tmpl.Execute(&out, struct {
		Marker  string
		Entries []entry
	}{"/" + MarkerPath(id), []entry{
		{title, slices.Concat(own, []string{"quiet"}, args)},
		{title + " (copy to RAM)", slices.Concat(own, []string{"quiet", early.ToRAMArg}, args)},
		{title + " (verbose)", slices.Concat(own, args)},
	}})
	return out.Bytes(), err
}

// grubQuote makes text one word of GRUB's script language.
func grubQuote(text string) string {
	plain := func(r rune) bool {
		return r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || strings.ContainsRune("._-=,/:+", r)
	}
	if text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !plain(r) }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// efiFiles returns the EFI system partition's files. With a grub.cfg beside it,
// the signed GRUB does not go looking for another medium's.
func efiFiles(bootDir string, arch distro.Arch, config []byte) (disk.Files, error) {
	// Ubuntu's package has no plain ".signed": that is a link made at installation.
	shim, err := readFirst(bootDir, "shim"+arch.EFI+".efi.signed.latest", "shim"+arch.EFI+".efi.signed")
	if err != nil {
		return nil, err
	}
	grub, err := readFirst(bootDir, "gcd"+arch.EFI+".efi.signed")
	if err != nil {
		return nil, err
	}
	return disk.Files{
		"EFI/BOOT/BOOT" + strings.ToUpper(arch.EFI) + ".EFI": shim,
		"EFI/BOOT/grub" + arch.EFI + ".efi":                  grub,
		grubConfigPath:                                       config,
	}, nil
}

func readFirst(dir string, names ...string) ([]byte, error) {
	for _, name := range names {
		if data, err := os.ReadFile(filepath.Join(dir, name)); !os.IsNotExist(err) {
			return data, err
		}
	}
	return nil, fmt.Errorf("cannot find %s in the boot loader packages", strings.Join(names, " or "))
}
