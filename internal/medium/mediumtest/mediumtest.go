// Package mediumtest makes small ISOs that pass for images, and disks that they are installed on.
package mediumtest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/bootstrap/media"
	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/internal/bootenv"
	"github.com/routerd-iso/routerd-iso/internal/medium"
	"github.com/routerd-iso/routerd-iso/internal/mkfs"
	"github.com/routerd-iso/routerd-iso/internal/slots"
)

// ISO returns the medium of a release. Its one layer has a mebibyte that all releases share.
// edit, if set, changes the files before the manifest records them.
func ISO(t testing.TB, release, arch string, edit func(mkfs.Files)) []byte {
	t.Helper()
	layer := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(layer) // It cannot fail.
	files := mkfs.Files{
		medium.Layer{Name: "base"}.File(): slices.Concat(layer, []byte(release)), medium.SlotScript: []byte("boot\n"),
		medium.BIOSLoader: make([]byte, 2048), medium.EFIDir + "/BOOTX64.EFI": []byte("shim"),
	}
	if edit != nil {
		edit(files)
	}
	id, sums := Sum([]byte(release))[:32], []string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = append(sums, fmt.Sprintf(`%q: {"sha256": %q}`, name, Sum(files[name])))
	}
	manifest := fmt.Appendf(nil, `{"format": 1, "id": %q, "release": %q, "arch": %q, "files": {%s}}`, id, release, cmp.Or(arch, runtime.GOARCH), strings.Join(sums, ","))
	files[imageinfo.MediumManifest], files[medium.Marker(id)] = manifest, []byte(Sum(manifest)+"\n")
	iso, err := mkfs.ISO(imageinfo.VolumeLabel, files)
	testenv.Must(t, err)
	copy(iso[16*2048+574:], id)
	return iso
}

// Sum returns the SHA-256 of data.
func Sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Disk returns a sparse file with the ISO in slot a. Its slots have 3 MiB.
func Disk(t testing.TB, iso []byte) *os.File {
	t.Helper()
	const size = 423 << 20
	disk, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	testenv.Must(t, err)
	t.Cleanup(func() { disk.Close() })
	layout, err := slots.Plan(size, int64(len(iso)))
	testenv.Must(t, err)
	testenv.Must(t, cmp.Or(disk.Truncate(size), layout.Partition(disk, size, "test")))
	env := bootenv.Env{Default: bootenv.A}
	env.A, err = layout.Fill(disk, bootenv.A, bytes.NewReader(iso))
	testenv.Must(t, err)
	files, err := media.Open(bytes.NewReader(iso))
	testenv.Must(t, err)
	testenv.Must(t, layout.WriteLoaders(disk, slots.Loaders{From: files, Env: env}))
	return disk
}
