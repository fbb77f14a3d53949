package image

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/internal/seal"
	"github.com/routerd-iso/routerd-iso/builder/proc"
)

func TestASplicedISOIsWhatXorrisoWrites(t *testing.T) {
	testenv.Program(t, "xorriso")
	noise := func(size int) string {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // It cannot fail.
		return string(data)
	}
	for _, c := range []struct {
		arch     string
		loader   int
		noLayout error
	}{{"amd64", 160_003, nil}, {"arm64", 0, nil}, {"amd64", headSize + 3, errNoLayout}} {
		target, err := distro.Find("", "", c.arch)
		testenv.Must(t, err)
		dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
			"shim" + target.Arch.EFI + ".efi.signed": noise(9001), "gcd" + target.Arch.EFI + ".efi.signed": noise(7002), "eltorito.img": noise(c.loader),
			"disk.img": noise(5004), "boot_hybrid.img": noise(512), "kernel": noise(3<<20 + 5), "layer": noise(1 << 20), "empty": "",
		})
		files := map[string]Source{}
		for name, source := range map[string]string{KernelPath: "kernel", "routerd/a": "layer", "routerd/twin": "layer", "routerd/empty": "empty"} {
			files[name] = Source{Path: filepath.Join(dir, source)}
		}
		m, err := Stage(Options{Arch: target.Arch, Time: time.Unix(1e9, 0), Files: files, BootDir: dir, WorkDir: t.TempDir()})
		testenv.Must(t, err)
		var got, want bytes.Buffer
		testenv.Must(t, m.Write(t.Context(), &got, []byte("{}")))
		whole, err := proc.Output(m.xorriso(t.Context(), nil))
		testenv.Must(t, err)
		testenv.Must(t, seal.Copy(&want, bytes.NewReader(whole)))
		if _, err := m.readLayout(whole[:headSize]); !errors.Is(err, c.noLayout) || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("%v: got %d bytes, want xorriso's %d; the layout: %v", c, got.Len(), want.Len(), err)
		}
	}
}
