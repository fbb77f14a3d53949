package vm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
)

// consoleLimit is how much of the console's past is remembered, at the least.
const consoleLimit = 4 << 20

// Console is the guest's first serial port.
type Console struct {
	conn   net.Conn
	closed chan struct{}

	mu   sync.Mutex
	text []byte
	// seen is how far Expect has consumed text.
	seen int
	// grown is closed, and replaced, when text grows.
	grown chan struct{}
}

func newConsole(conn net.Conn, copyTo io.Writer) *Console {
	c := &Console{conn: conn, closed: make(chan struct{}), grown: make(chan struct{})}
	go func() {
		defer close(c.closed)
		defer conn.Close()
		buf := make([]byte, 32<<10)
		for {
			n, err := conn.Read(buf)
			if err != nil {
				return
			}
			_, _ = copyTo.Write(buf[:n]) // A guest whose console is not read would stall.
			c.record(buf[:n])
		}
	}()
	return c
}

func (c *Console) record(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, data...)
	if len(c.text) > 2*consoleLimit {
		c.text, c.seen = bytes.Clone(c.text[consoleLimit:]), max(0, c.seen-consoleLimit)
	}
	close(c.grown)
	c.grown = make(chan struct{})
}

// Write types on the console.
func (c *Console) Write(keys []byte) (int, error) { return c.conn.Write(keys) }

// Expect waits until text appears after the previous match, and returns the
// output between the two.
func (c *Console) Expect(ctx context.Context, text string) (string, error) {
	for off := false; ; {
		before, grown, found := c.consume(text)
		if found {
			return plain(before), nil
		}
		if off {
			return "", fmt.Errorf("cannot find %q on the console: %w", text, ErrStopped)
		}
		select {
		case <-grown:
		case <-c.closed:
			off = true
		case <-ctx.Done():
			return "", fmt.Errorf("cannot find %q on the console: %w", text, context.Cause(ctx))
		}
	}
}

func (c *Console) consume(text string) (before string, grown <-chan struct{}, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	head, _, found := bytes.Cut(c.text[c.seen:], []byte(text))
	if !found {
		return "", c.grown, false
	}
	c.seen += len(head) + len(text)
	return string(head), nil, true
}

// Text returns the output so far, without the terminal's control sequences.
func (c *Console) Text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return plain(string(c.text))
}

// Tail returns the last lines of Text.
func (c *Console) Tail(lines int) string {
	all := strings.Split(strings.TrimSpace(c.Text()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

var controls = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P][^\a\x1b]*(\a|\x1b\\)|[ -/]*[0-~])|[\x00-\x08\x0b-\x1f]`)

func plain(output string) string { return controls.ReplaceAllString(output, "") }
