// Package fanout sums an image on one core while another writes it.
package fanout

import (
	"io"
	"sync"
)

// Writer gives the same bytes to both of its writers, side by side.
type Writer struct {
	Output io.Writer
	// Sum never fails.
	Sum io.Writer
}

func (w Writer) Write(p []byte) (int, error) {
	var summing sync.WaitGroup
	defer summing.Wait()
	summing.Go(func() { _, _ = w.Sum.Write(p) })
	return w.Output.Write(p)
}
