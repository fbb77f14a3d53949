package seed

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/builder/disk"
	"github.com/routerd-iso/routerd-iso/builder/outfile"
)

// BenchmarkCustomize reports the time to customize a 200 MiB image over that of cp.
func BenchmarkCustomize(b *testing.B) {
	in := func(name string) string { return filepath.Join(b.TempDir(), name) }
	data, err := disk.ISO(imageinfo.VolumeLabel, disk.Files{imageinfo.MediumSlot: make([]byte, imageinfo.SlotSize), "zz-layer": make([]byte, 200<<20)})
	must(b, err)
	image := in("live.iso")
	must(b, os.WriteFile(image, data, 0o600))
	var copying, customizing time.Duration
	timed := func(total *time.Duration, write func(string) error) {
		path, start := in("own.iso"), time.Now()
		must(b, write(path))
		*total += time.Since(start)
		must(b, os.Remove(path))
	}
	for b.Loop() {
		timed(&copying, func(path string) error { return exec.Command("cp", "--sparse=never", image, path).Run() })
		timed(&customizing, func(path string) error {
			return outfile.Write(path, 0o600, func(w io.Writer) error {
				return Customize(b.Context(), w, image, disk.Files{UserDataFile: []byte("#cloud-config\n")}, nil)
			})
		})
	}
	b.ReportMetric(customizing.Seconds()/copying.Seconds(), "x-cp")
}
