// Package progress shows what a long command is doing: bars on a terminal, and
// one timed line for each step everywhere.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Reporter is safe for concurrent use. A nil Reporter says nothing.
type Reporter struct {
	mu   sync.Mutex
	out  io.Writer
	bars *mpb.Progress
}

// New returns a Reporter that writes to w. The caller closes it.
func New(w io.Writer) *Reporter {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		bars := mpb.New(mpb.WithOutput(w), mpb.WithWidth(30))
		return &Reporter{out: bars, bars: bars}
	}
	return &Reporter{out: w}
}

// Close takes the bars off the screen.
func (r *Reporter) Close() {
	if r != nil && r.bars != nil {
		r.bars.Wait()
	}
}

// Notef prints a line that is not a step.
func (r *Reporter) Notef(format string, args ...any) {
	r.printf("note: "+format+"\n", args...)
}

// Warnf prints a line about something that the user may want to change.
func (r *Reporter) Warnf(format string, args ...any) {
	r.printf("warning: "+format+"\n", args...)
}

func (r *Reporter) printf(format string, args ...any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.out, format, args...)
}

// Step is one timed piece of work.
type Step struct {
	reporter *Reporter
	name     string
	start    time.Time
	bar      *mpb.Bar
}

// Start begins a step of total bytes, or of unknown length if total is 0. The
// caller defers End.
func (r *Reporter) Start(name string, total int64) *Step {
	s := &Step{reporter: r, name: name, start: time.Now()}
	if r == nil || r.bars == nil {
		return s
	}
	options := []mpb.BarOption{
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Elapsed(decor.ET_STYLE_GO, decor.WC{W: 7}), decor.Name(fmt.Sprintf("  %-10s", name))),
	}
	if total == 0 {
		s.bar = r.bars.New(0, mpb.SpinnerStyle().PositionLeft(), options...)
	} else {
		s.bar = r.bars.AddBar(total, append(options, mpb.AppendDecorators(decor.CountersKiloByte("% .0f / % .0f")))...)
	}
	return s
}

// Add counts n more bytes as done.
func (s *Step) Add(n int64) {
	if s.bar != nil {
		s.bar.IncrInt64(n)
	}
}

// Donef prints the step's line.
func (s *Step) Donef(format string, args ...any) {
	s.End()
	s.reporter.printf("%6.1fs  %-10s %s\n", time.Since(s.start).Seconds(), s.name, fmt.Sprintf(format, args...))
}

// End removes the step's bar, whether or not the step succeeded.
func (s *Step) End() {
	if s.bar != nil {
		s.bar.Abort(true)
	}
}

// Bytes formats a size in decimal units.
func Bytes(n int64) string {
	switch size := float64(n); {
	case n >= 1e9 || n <= -1e9:
		return fmt.Sprintf("%.2f GB", size/1e9)
	case n >= 1e6 || n <= -1e6:
		return fmt.Sprintf("%.1f MB", size/1e6)
	case n >= 1e3 || n <= -1e3:
		return fmt.Sprintf("%.1f kB", size/1e3)
	}
	return fmt.Sprintf("%d B", n)
}
