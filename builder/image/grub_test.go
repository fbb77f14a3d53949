package image

import (
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

func TestUsersTextStaysTextInGRUB(t *testing.T) {
	testenv.Program(t, "grub-script-check")
	config, err := grubConfig("it's {v1}", "abc", []string{"ds=nocloud;s=http://h/$x#y", "nomodeset"})
	testenv.Must(t, err)
	for _, want := range []string{`menuentry 'it'\''s {v1}' {`, " quiet 'ds=nocloud;s=http://h/$x#y' nomodeset\n"} {
		if !strings.Contains(string(config), want) {
			t.Errorf("want %q in:\n%s", want, config)
		}
	}
	check := proc.Command(t.Context(), "grub-script-check")
	check.Stdin = strings.NewReader(string(config))
	testenv.Must(t, proc.Run(check))
}

func TestShimIsFoundUnderEitherVendorsName(t *testing.T) {
	target, _ := distro.Find("", "", "")
	for _, name := range []string{"shimx64.efi.signed", "shimx64.efi.signed.latest"} {
		dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{name: "shim", "shimx64.efi.signed.previous": "old", "gcdx64.efi.signed": "grub"})
		files, err := efiFiles(dir, target.Arch, nil)
		if err != nil || string(files["EFI/BOOT/BOOTX64.EFI"]) != "shim" || string(files["EFI/BOOT/grubx64.efi"]) != "grub" {
			t.Errorf("%s: got %q, %v", name, files, err)
		}
	}
	_, err := efiFiles(testenv.WriteFiles(t, t.TempDir(), map[string]string{"shimx64.efi": "unsigned"}), target.Arch, nil)
	testenv.WantError(t, err, "cannot find shimx64.efi.signed.latest or shimx64.efi.signed")
}
