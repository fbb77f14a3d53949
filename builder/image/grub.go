package image

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/routerd-iso/routerd-iso/bootstrap/early"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/internal/medium"
)

//go:embed *.cfg.tmpl
var grubTemplates embed.FS

// grubConfig returns the boot menu. Its first entry is the default.
func grubConfig(title, id string, args []string) ([]byte, error) {
	type entry struct {
		Title string
		Args  []string
	}
	return grubScript("grub.cfg.tmpl", struct {
		Marker  string
		Entries []entry
	}{"/" + MarkerPath(id), []entry{
		{title, medium.BootArgs(id, args, "quiet")},
		{title + " (copy to RAM)", medium.BootArgs(id, args, "quiet", early.ToRAMArg)},
		{title + " (verbose)", medium.BootArgs(id, args)},
	}})
}

func grubScript(name string, data any) ([]byte, error) {
	tmpl, err := template.New(name).Funcs(template.FuncMap{"quote": grubQuote}).ParseFS(grubTemplates, name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = tmpl.Execute(&out, data)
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
		medium.EFIDir + "/BOOT" + strings.ToUpper(arch.EFI) + ".EFI": shim,
		medium.EFIDir + "/grub" + arch.EFI + ".efi":                  grub,
		medium.Menu: config,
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
