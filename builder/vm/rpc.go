package vm

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"sync"
)

// maxReply allows for the agent's 16 MiB on each of two streams, in base64.
const maxReply = 48 << 20

// client speaks QMP, which QEMU's monitor and the guest agent share.
type client struct {
	conn   net.Conn
	closed chan struct{}

	mu sync.Mutex
	// reset is closed, and replaced, when the machine restarts.
	reset   chan struct{}
	lastID  int
	waiting map[int]chan reply
}

type request struct {
	Execute   string `json:"execute"`
	Arguments any    `json:"arguments,omitempty"`
	ID        int    `json:"id"`
}

type reply struct {
	ID     int             `json:"id"`
	Event  string          `json:"event"`
	Return json.RawMessage `json:"return"`
	Error  *struct {
		Desc string `json:"desc"`
	} `json:"error"`
}

func newClient(conn net.Conn) *client {
	c := &client{conn: conn, closed: make(chan struct{}), reset: make(chan struct{}), waiting: map[int]chan reply{}}
	go c.read()
	return c
}

func (c *client) read() {
	defer close(c.closed)
	defer c.conn.Close()
	lines := bufio.NewScanner(c.conn)
	lines.Buffer(nil, maxReply)
	for lines.Scan() {
		var r reply
		if json.Unmarshal(lines.Bytes(), &r) != nil {
			continue // A reboot can cut a line short.
		}
		c.mu.Lock()
		if r.Event == "RESET" {
			close(c.reset)
			c.reset = make(chan struct{})
		}
		offer(c.waiting[r.ID], r)
		c.mu.Unlock()
	}
}

// nextReset returns a channel that is closed when the machine next restarts.
func (c *client) nextReset() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reset
}

func offer[T any](ch chan<- T, value T) {
	select {
	case ch <- value:
	default:
	}
}

// call runs a command, and decodes what it returns into result unless that is nil.
func (c *client) call(ctx context.Context, name string, arguments, result any) error {
	id, replies := c.register()
	defer c.forget(id)
	line, err := json.Marshal(request{name, arguments, id})
	if err != nil {
		return err
	}
	// Writing blocks while the guest is not reading, and fails only when QEMU is gone.
	go func() { _, _ = c.conn.Write(append(line, '\n')) }()
	select {
	case r := <-replies:
		if r.Error != nil {
			return fmt.Errorf("%s failed: %s", name, r.Error.Desc)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(r.Return, result)
	case <-c.closed:
		return cmp.Or(context.Cause(ctx), ErrStopped)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *client) register() (int, chan reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	c.waiting[c.lastID] = make(chan reply, 1)
	return c.lastID, c.waiting[c.lastID]
}

func (c *client) forget(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, id)
}
