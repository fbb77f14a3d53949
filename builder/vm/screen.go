package vm

import (
	"bufio"
	"context"
	"fmt"
	"image"
	"image/color"
	"io"
	"os"
)

// maxScreenSide is more pixels than an emulated card has.
const maxScreenSide = 8192

// Screenshot returns what the VGA console shows.
func (m *Machine) Screenshot(ctx context.Context) (image.Image, error) {
	f, err := os.CreateTemp("", "routerd-iso-screen-*.ppm")
	if err != nil {
		return nil, fmt.Errorf("cannot take a screenshot: %w", err)
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := m.monitor.call(ctx, "screendump", map[string]string{"filename": f.Name()}, nil); err != nil {
		return nil, fmt.Errorf("cannot take a screenshot: %w", err)
	}
	return decodePPM(bufio.NewReader(f))
}

// decodePPM reads the one format that every version of QEMU writes.
func decodePPM(r *bufio.Reader) (image.Image, error) {
	var width, height int
	if _, err := fmt.Fscanf(r, "P6\n%d %d\n255\n", &width, &height); err != nil {
		return nil, fmt.Errorf("cannot read QEMU's screenshot: %w", err)
	}
	if min(width, height) < 0 || max(width, height) > maxScreenSide {
		return nil, fmt.Errorf("cannot read QEMU's screenshot: it claims %d by %d pixels", width, height)
	}
	screen := image.NewRGBA(image.Rect(0, 0, width, height))
	var rgb [3]byte
	for i := range width * height {
		if _, err := io.ReadFull(r, rgb[:]); err != nil {
			return nil, fmt.Errorf("cannot read QEMU's screenshot: %w", err)
		}
		screen.SetRGBA(i%width, i/width, color.RGBA{rgb[0], rgb[1], rgb[2], 0xff})
	}
	return screen, nil
}
