package server

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/status"
)

// linesPerMinute keeps whoever can reach the server from filling its disk.
const linesPerMinute = 60

// logger writes printable lines, of a bounded length and number.
type logger struct {
	out io.Writer

	mu    sync.Mutex
	since time.Time
	lines int
}

func (l *logger) printf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > time.Minute {
		l.since, l.lines = time.Now(), 0
	}
	switch l.lines++; {
	case l.lines <= linesPerMinute:
		fmt.Fprintf(l.out, "%.1000s\n", status.Printable(fmt.Sprintf(format, args...)))
	case l.lines == linesPerMinute+1:
		fmt.Fprintln(l.out, "leaving out further messages for up to a minute")
	}
}

// Write takes net/http's messages.
func (l *logger) Write(message []byte) (int, error) {
	l.printf("%s", strings.TrimSpace(string(message)))
	return len(message), nil
}
